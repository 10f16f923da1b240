"""Turn a CSV file or an Excel workbook into rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anc_lightning.base.errors import UserError, first_line

MAX_BYTES = 2**28
HEADER_WITHIN = 50  # rows
_EXCEL_DIGITS = 15  # it sets the rest of a longer number to 0


class Grid(NamedTuple):
    """One way to read a file: a workbook's sheet, or text split at one separator."""

    name: str
    rows: list[list[str]]
    open_quote: int = 0  # the row in which a quote opens and swallows the next, if any does


def read_grids(path: Path) -> Iterator[Grid]:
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


def _texts(content: bytes) -> Iterator[Grid]:
    text = content.decode("utf-8-sig")
    lines = list(io.StringIO(text, newline=""))
    for separator in ",;\t|":
        if separator == "," or separator in text:
            yield _split(lines, separator)


def _split(lines: list[str], separator: str) -> Grid:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    start = 0
    try:
        for row in reader:
            if _swallows_rows(lines[start : reader.line_num], separator, len(row)):
                break
            rows.append([cell.strip() for cell in row])
            start = reader.line_num
        else:
            return Grid(repr(separator), rows)
    except csv.Error:  # a cell grew past the module's limit
        if reader.line_num == start + 1:
            raise
    return Grid(repr(separator), rows, len(rows) + 1)


def _swallows_rows(lines: Sequence[str], separator: str, cells: int) -> bool:
    """Whether a row of several lines is a stray quote's doing, and not a note with line breaks."""
    lines = [line.strip(" \r\n") for line in lines if line.strip()]
    if len(lines) < 2:
        return False
    snug = [re.sub(r'" +', '"', line) for line in lines]
    try:
        list(csv.reader(snug, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # A second stray quote closes the first, and leaves whole rows between them.
    return cells > 1 and all(line.count(separator) == cells - 1 for line in lines)


def _sheets(content: bytes) -> Iterator[Grid]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is over the limit of {MAX_BYTES >> 20} MiB")
        parts = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        has_formulas = any(re.search(rb"<(\w+:)?f[ >]", part) for part in parts)
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
        workbook = load_workbook(io.BytesIO(content), data_only=True)
        as_typed = load_workbook(io.BytesIO(content)) if has_formulas else workbook
    for sheet in workbook.worksheets:
        # Not iter_rows, which would fill in every cell up to a stray one in the far corner.
        cells = {place: text for place, cell in sheet._cells.items() if (text := _cell_text(cell))}
        cells |= _uncalculated(sheet, as_typed[sheet.title])
        for merged in sheet.merged_cells.ranges:  # such as a patient's id beside all their slices
            if text := cells.get((merged.min_row, merged.min_col), ""):
                cells |= dict.fromkeys(merged.left, text)
        rows: list[list[str]] = [[] for _ in range(max((row for row, _ in cells), default=0))]
        for (row, column), text in sorted(cells.items()):
            rows[row - 1] += [""] * (column - 1 - len(rows[row - 1])) + [text]
        width = max(map(len, rows), default=0)
        for cells_of_row in rows[:HEADER_WITHIN]:  # so that a note beside the table is no surplus
            cells_of_row += [""] * (width - len(cells_of_row))
        yield Grid(sheet.title, rows)


def _uncalculated(sheet: Any, as_typed: Any) -> dict[tuple[int, int], str]:
    """The formulas that were saved with no value, by their places."""
    formulas = {place: c.value for place, c in as_typed._cells.items() if c.data_type == "f"}
    saved = {place: sheet.cell(*place) for place in formulas}
    # XlsxWriter, which pandas uses, saves 0 for every formula.
    are_zeros = len(saved) > 1 and all(cell.value == 0 for cell in saved.values())
    return {
        place: getattr(formulas[place], "text", str(formulas[place]))  # an array formula has text
        for place, cell in saved.items()
        if are_zeros or (cell.value is None and cell.data_type == "n")
    }


def _cell_text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and value % 1 == 0:
        if value >= 10**_EXCEL_DIGITS:
            return f"{value:.5E}"  # as Excel shows it
        # Excel stores the 007 that it shows as 7, with the format 000.
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value).strip()
