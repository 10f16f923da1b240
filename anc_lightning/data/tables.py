"""Read named columns from a CSV or Excel table, as people save them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.grids import HEADER_WITHIN, Grid, read_grids
from anc_lightning.data.spelling import fold, tidy

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
# #REF! and its kin in any language, LibreOffice's Err:502, and a column too narrow to show.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/ ]*[!?]|Err:\d{3}|#{3,}")
_EXPONENT = re.compile(r"\d([.,]\d+E\+?|E\+)\d+", re.IGNORECASE)

# For each role, the headings that may stand for it, the best first. A pattern is a last resort,
# and is matched against a heading's letters and digits, in lower case.
Headings = Mapping[str, Sequence[str | re.Pattern[str]]]


class MissingColumns(UserError):
    """The file is a table, but not of the kind that was looked for."""


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # by role, as text; empty where the table has no such column
    spare: dict[str, str]  # by heading

    def __getitem__(self, role: str) -> str:
        return self.cells.get(role, "")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, str]  # the heading that was found for each role
    rows: list[Row]


def read_table(
    path: Path,
    headings: Headings,
    required: Sequence[Sequence[str]],
    spare: re.Pattern[str] | None = None,
) -> Table:
    """The rows beneath the first that has a heading for every role of one set in `required`.

    Without a column of patients, those whose headings match `spare` are read as well.
    """
    found, headers, open_quote = {}, [], ""
    for grid in read_grids(path):
        if grid.open_quote and not grid.rows:
            open_quote = _open_quote(path, grid)
        for index, cells in enumerate(grid.rows[:HEADER_WITHIN]):
            keys = list(map(_key, cells))
            roles = {role for role, names in headings.items() if _places(keys, names)}
            headers.append((len(roles), len(set(keys)), -index, cells))
            if any(roles >= set(needed) for needed in required):
                found[grid.name] = _table(path, grid, index, headings, spare)
                break
    tables = list(found.values())
    if not tables:
        wanted = ", or ".join(
            " and ".join(str(headings[role][0]) for role in roles) for roles in required
        )
        seen = [cell for cell in max(headers)[-1] if cell] if headers else []
        has = f"Its headings seem to be {first_few(seen, 12)}" if seen else "It is empty"
        raise MissingColumns(open_quote or f"{path} lacks the columns {wanted}. {has}.")
    if any(table != tables[0] for table in tables):
        raise UserError(
            f"{path} has such a table on each of {first_few(list(found))}. Keep one sheet, or "
            "join them into one."
        )
    if not tables[0].rows:
        raise UserError(f"{path} has no rows beneath its headings. Fill it in.")
    return tables[0]


def _open_quote(path: Path, grid: Grid) -> str:
    return (
        f'row {grid.open_quote} of {path} opens a quote (") and does not close it, which would '
        "swallow the rows beneath. Close it on that line, or delete it."
    )


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold(heading))


def _places(keys: Sequence[str], names: Sequence[str | re.Pattern[str]]) -> list[int]:
    """The columns with a role's first name, else with any other, else those that fit a pattern."""
    words = [_key(name) for name in names if isinstance(name, str)]
    patterns = [name for name in names if not isinstance(name, str)]
    return (
        [place for place, key in enumerate(keys) if key in words[:1]]
        or [place for place, key in enumerate(keys) if key in words]
        or [place for place, key in enumerate(keys) if any(p.fullmatch(key) for p in patterns)]
    )


def _table(
    path: Path, grid: Grid, index: int, headings: Headings, spare: re.Pattern[str] | None
) -> Table:
    if grid.open_quote:
        raise UserError(_open_quote(path, grid))
    header = grid.rows[index]
    keys = list(map(_key, header))
    places = {}
    for role, names in headings.items():
        matches = _places(keys, names)
        if len(matches) > 1:
            raise UserError(
                f"in {path}, each of the columns {first_few([header[i] for i in matches])} could "
                f"give the {role}. Rename the one that does to {names[0]}, and the others not."
            )
        if matches:
            places[role] = matches[0]
    unused = _places(keys, [spare]) if spare and "patient" not in places else []
    spares = {tidy(header[place]): place for place in unused if place not in places.values()}

    rows = []
    for number, cells in enumerate(grid.rows[index + 1 :], index + 2):
        values = {role: cells[place] for role, place in places.items() if place < len(cells)}
        if not any(map(tidy, values.values())) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"row {number} of {path} has more cells than there are headings. Put quotes "
                "around a value that holds the separator."
            )
        # A path may need its double spaces, or its accents as they are.
        tidied = {r: v if r.endswith(("path", "mask")) else _value(v) for r, v in values.items()}
        extra = {name: _value(cells[place]) for name, place in spares.items() if place < len(cells)}
        rows.append(Row(number, tidied, extra))
    table = Table(path, {role: tidy(header[place]) for role, place in places.items()}, rows)
    _refuse_ruined(table)
    return table


def _value(cell: str) -> str:
    """pandas writes 7 as 7.0 in a column that has a gap, and exports keep 007 by writing ="007"."""
    return re.sub(r'^(?:(\d+)\.0|="([^"]*)")$', r"\1\2", tidy(cell))


def _refuse_ruined(table: Table) -> None:
    """Taken at their word, such cells would make one patient of many, or a class of their own."""
    for row in table.rows:
        cells = {table.columns[role]: text for role, text in row.cells.items()} | row.spare
        for heading, text in cells.items():
            if _EXPONENT.fullmatch(text):
                cause = "a number rounded by a spreadsheet. Enter the column again, as text"
            elif _SPREADSHEET_ERROR.fullmatch(text):
                cause = "a spreadsheet's error. Put the value in its place"
            elif re.match(r"=.*[A-Z]", text):  # with a cell or a function in it
                cause = "a formula with no value. Open the table in a spreadsheet, and save it"
            else:
                continue
            raise UserError(
                f"row {row.number} of {table.path} has {text} under '{heading}', which is {cause}."
            )
