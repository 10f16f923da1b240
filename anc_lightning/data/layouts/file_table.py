"""List the files and folders that a table's rows name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.finding import reason_to_skip, walk
from anc_lightning.data.layouts.columns import columns_note, known, row_entries
from anc_lightning.data.layouts.listing import Entry, Listing
from anc_lightning.data.layouts.paths import path_finder
from anc_lightning.data.tables import Row, Table


def list_table(
    table: Table,
    base: Path,
    files: Sequence[str] = (),
    confined: Path | None = None,
    needs_labels: bool = True,
) -> Listing:
    """`files` are those known to be in `base`. A table from a zip is `confined` to its folder."""
    find = path_finder(table.path.parent, base, files)
    entries: dict[str, tuple[Row, Entry]] = {}
    named: dict[str, None] = {}
    missing = []
    for row, entry in row_entries(table):
        if not row["path"] or (needs_labels and "label" in table.columns and not entry.label):
            raise UserError(
                f"row {row.number} of {table.path} has no {'label' if row['path'] else 'path'}. "
                "Fill it in, or delete the row."
            )
        typed = {"path": row["path"], "mask": known(row["mask"])}
        found = {role: find(text, role == "path") for role, text in typed.items() if text}
        missing += [f"{typed[role]} (row {row.number})" for role in found if not found[role]]
        if missing:
            continue
        if confined and not all(
            (base / p).resolve().is_relative_to(confined) for p in found.values()
        ):
            raise UserError(
                f"row {row.number} of {table.path.name} points outside its zip. If you trust it, "
                "unpack it and give the table."
            )
        named |= dict.fromkeys(found.values())
        for file in _files(base, entry._replace(**found)):
            earlier, first = entries.setdefault(file.path, (row, file))
            if not first.agrees_with(file):
                raise UserError(
                    f"rows {earlier.number} and {row.number} of {table.path} both name "
                    f"{file.path}, and disagree. Keep one."
                )
    if missing:
        raise UserError(
            f"{table.path} names {first_few(missing, 10)}, which cannot be found from {base}. "
            "Correct each path, or delete its row."
        )
    listed = [entry for _, entry in entries.values()]
    listing = Listing(base, listed, [columns_note(table)], named=[base / p for p in named])
    for path, (row, _) in entries.items():
        for heading, text in row.spare.items():
            listing.possible_ids.setdefault(heading, {})[path] = known(text)
    return listing


def _files(base: Path, entry: Entry) -> Iterator[Entry]:
    if not (base / entry.path).is_dir():
        yield entry
        return
    names = walk(base / entry.path)
    if all(map(reason_to_skip, names)):
        yield entry._replace(left_out="a folder with no scans")
    for name in names:
        path = (Path(entry.path) / name).as_posix()
        yield entry._replace(path=path, unit=entry.path, left_out=reason_to_skip(name))
