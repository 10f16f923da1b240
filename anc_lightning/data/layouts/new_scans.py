"""List scans that a model is to be applied to. They may have labels, and need none."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.archives import is_zip, unpack
from anc_lightning.data.finding import reason_to_skip, walk
from anc_lightning.data.layouts.columns import read_columns, read_given_table
from anc_lightning.data.layouts.file_table import list_table
from anc_lightning.data.layouts.listing import PARTS, Entry, Files, Listing
from anc_lightning.data.layouts.recognise import list_with, table_in, unwrapped
from anc_lightning.data.layouts.ucsd import is_ucsd, list_ucsd
from anc_lightning.data.spelling import fold, tidy
from anc_lightning.data.tables import SUFFIXES, MissingColumns

# Tells the names of class folders from those of patients' folders.
AreClasses = Callable[[Sequence[str]], bool]


def is_lone_scan(path: Path) -> bool:
    return path.is_file() and not is_zip(path) and path.suffix.lower() not in (*SUFFIXES, ".txt")


def list_lone_scans(paths: Sequence[Path]) -> Listing:
    entries = [Entry(name) for name in {path.resolve(): path.as_posix() for path in paths}.values()]
    return Listing(Path(), entries, named=[*paths], may_be_one_patient=True)


def list_new_scans(source: Files, are_classes: AreClasses, cache: Path) -> Listing:
    """A table, a folder or a zip."""
    if not source.root.exists():
        raise UserError(f"{source.root} does not exist. Check the path.")
    listing = _list(source, are_classes, cache)
    labels = {entry.label for entry in listing.entries if not entry.left_out}
    return replace(listing, may_be_one_patient=len(labels) < 2 and not listing.sheet)


def _list(source: Files, are_classes: AreClasses, cache: Path) -> Listing:
    root, columns = source.root, dict(source.columns)

    def completed(entries: list[Entry]) -> list[Entry]:
        """Class folders supply what a table does not say. Other folders may be anything."""
        pairs = zip(entries, _placed(entries, are_classes), strict=True)
        return [own._replace(label=e.label or own.label) if own.label else e for e, own in pairs]

    if root.is_file() and not is_zip(root):
        table = read_columns(root, columns, [("path",)])
        listing = list_table(table, root.parent, needs_labels=False)
        return replace(listing, entries=completed(listing.entries))

    confined = unpack(root, cache).resolve() if is_zip(root) else None
    folder = unwrapped(confined) if confined else root
    if source.table:
        table = read_given_table(source.table, columns, [("path",), ("patient", "label")])
        return list_with(table, folder, None, completed, needs_labels=False)
    if is_ucsd(folder):
        return list_ucsd(folder, root, cache)
    with suppress(MissingColumns):  # a table of something else
        if beside := table_in(folder, source):
            return list_with(beside, folder, confined, completed, needs_labels=False)

    entries = _placed([Entry(p, left_out=reason_to_skip(p)) for p in walk(folder)], are_classes)
    names = sorted({entry.folder for entry in entries if not entry.label} - {""})
    note = (
        f"The folders {first_few(names, 3)} are taken for patients. If they are classes, map them "
        "to the model's with --classes."
    )
    return Listing(folder, entries, [note] if names else [])


def _placed(entries: list[Entry], are_classes: AreClasses) -> list[Entry]:
    """Classes lie no deeper than the first folders that differ, and patients are the next that do.

    So folders that merely wrap the rest are passed over, and so are train/, val/ and test/.
    """
    chains = [
        [] if e.left_out else [tidy(n) for n in e.path.split("/")[:-1] if fold(n) not in PARTS]
        for e in entries
    ]
    taken = [chain for chain, entry in zip(chains, entries, strict=True) if not entry.left_out]
    levels = [
        {_at(chain, depth) for chain in taken} for depth in range(max(map(len, chains), default=0))
    ]
    forks = [depth for depth, names in enumerate(levels) if len(set(map(fold, names))) > 1]
    above = levels[: forks[0] + 1] if forks else levels
    by_class = max(
        (d for d, names in enumerate(above) if are_classes(sorted(names - {""}))), default=None
    )
    by_patient = next((depth for depth in forks if depth != by_class), None)
    return [
        entry._replace(label=_at(chain, by_class), folder=_at(chain, by_patient))
        for entry, chain in zip(entries, chains, strict=True)
    ]


def _at(chain: Sequence[str], depth: int | None) -> str:
    return chain[depth] if depth is not None and depth < len(chain) else ""
