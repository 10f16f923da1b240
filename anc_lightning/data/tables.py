"""Read named columns from a CSV or Excel table, as people save them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anc_lightning.base.errors import UserError, first_few, first_line
from anc_lightning.data.spelling import fold, tidy

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 2**28
_HEADER_WITHIN = 50  # rows

# For each role, the headings that may stand for it, the best first.
Headings = Mapping[str, Sequence[str]]
Grid = list[list[str]]


class MissingColumns(UserError):
    """The file is a table, but not of the kind that was looked for."""


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # by role, as text; empty where the table has no such column

    def __getitem__(self, role: str) -> str:
        return self.cells.get(role, "")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, str]  # the heading that was found for each role
    rows: list[Row]


def read_table(path: Path, headings: Headings, required: Sequence[Sequence[str]]) -> Table:
    """The rows beneath the first that has a heading for every role of one set in `required`."""
    found, headers = {}, []
    for name, grid in _grids(path):
        for index, cells in enumerate(grid[:_HEADER_WITHIN]):
            keys = set(map(_key, cells))
            roles = {role for role, names in headings.items() if keys & set(map(_key, names))}
            headers.append((len(roles), len(keys), -index, cells))
            if any(roles >= set(needed) for needed in required):
                found[name] = _table(path, grid, index, headings)
                break
    tables = list(found.values())
    if not tables:
        wanted = ", or ".join(
            " and ".join(headings[role][0] for role in roles) for roles in required
        )
        seen = [cell for cell in max(headers)[-1] if cell] if headers else []
        has = f"Its headings seem to be {first_few(seen, 12)}" if seen else "It is empty"
        raise MissingColumns(f"{path} lacks the columns {wanted}. {has}.")
    if any(table != tables[0] for table in tables):
        raise UserError(
            f"{path} has such a table on each of {first_few(list(found))}. Keep one sheet, or "
            "join them into one."
        )
    if not tables[0].rows:
        raise UserError(f"{path} has no rows beneath its headings. Fill it in.")
    return tables[0]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold(heading))


def _table(path: Path, grid: Grid, index: int, headings: Headings) -> Table:
    header = grid[index]
    keys = list(map(_key, header))
    places = {}
    for role, names in headings.items():
        matches = [place for place, key in enumerate(keys) if key == _key(names[0])]
        matches = matches or [place for place, key in enumerate(keys) if key in map(_key, names)]
        if len(matches) > 1:
            raise UserError(
                f"in {path}, each of the columns {first_few([header[i] for i in matches])} could "
                f"give the {role}. Rename the one that does to {names[0]}, and the others not."
            )
        if matches:
            places[role] = matches[0]

    rows = []
    for number, cells in enumerate(grid[index + 1 :], index + 2):
        values = {role: cells[place] for role, place in places.items() if place < len(cells)}
        if not any(map(tidy, values.values())) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"row {number} of {path} has more cells than there are headings. Put quotes "
                "around a value that holds the separator."
            )
        # A path may need its double spaces, or its accents as they are.
        tidied = {role: v if role in ("path", "mask") else _value(v) for role, v in values.items()}
        rows.append(Row(number, tidied))
    return Table(path, {role: tidy(header[place]) for role, place in places.items()}, rows)


def _value(cell: str) -> str:
    """pandas writes 7 as 7.0 in a column that has a gap."""
    return re.sub(r"^(\d+)\.0$", r"\1", tidy(cell))


def _grids(path: Path) -> Iterator[tuple[str, Grid]]:
    """Each way to read the file: a workbook's sheets, or text split at each separator."""
    if not path.is_file():
        raise UserError(f"the table {path} does not exist. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Drop other columns.")
    content = path.read_bytes()
    try:
        yield from _sheets(content) if content.startswith(b"PK") else _texts(content)
    except Exception as error:  # openpyxl raises many types on damaged files
        raise UserError(
            f"cannot read {path} ({first_line(error)}). Save it as .xlsx or as CSV UTF-8."
        ) from error


def _texts(content: bytes) -> Iterator[tuple[str, Grid]]:
    text = content.decode("utf-8-sig")
    for separator in ",;\t|":
        if separator == "," or separator in text:
            lines = io.StringIO(text, newline="")
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            yield repr(separator), [[cell.strip() for cell in row] for row in rows]


def _sheets(content: bytes) -> Iterator[tuple[str, Grid]]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is over the limit of {MAX_BYTES >> 20} MiB")
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
        workbook = load_workbook(io.BytesIO(content), data_only=True)
    for sheet in workbook.worksheets:
        # Not iter_rows, which would fill in every cell up to a stray one in the far corner.
        cells = {place: text for place, cell in sheet._cells.items() if (text := _cell_text(cell))}
        for merged in sheet.merged_cells.ranges:  # such as a patient's id beside all their slices
            if text := cells.get((merged.min_row, merged.min_col), ""):
                cells |= dict.fromkeys(merged.left, text)
        grid: Grid = [[] for _ in range(max((row for row, _ in cells), default=0))]
        for (row, column), text in sorted(cells.items()):
            grid[row - 1] += [""] * (column - 1 - len(grid[row - 1])) + [text]
        width = max(map(len, grid), default=0)
        for cells_of_row in grid[:_HEADER_WITHIN]:  # so that a note beside the table is no surplus
            cells_of_row += [""] * (width - len(cells_of_row))
        yield sheet.title, grid


def _cell_text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and value % 1 == 0:
        # Excel stores the 007 that it shows as 7, with the format 000.
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value).strip()
