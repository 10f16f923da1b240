"""Render tables for a terminal, Markdown and CSV, so that users' text stays text in each."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence

import pandas as pd

from anc_lightning.reporting.table import Table


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    escaped = table.copy(deep=False)
    for name, column in table.select_dtypes(include=["object", "string"]).items():
        # Each value once: a column of a million predictions has few.
        texts = [value for value in column.unique() if isinstance(value, str)]
        if risky := [text for text in texts if text.startswith(tuple("=+-@\t\r"))]:
            escaped[name] = column.mask(column.isin(risky), "'" + column.astype(str))
    return escaped.to_csv(index=False, lineterminator="\n")


def markdown_text(text: str) -> str:
    # An underscore within a word is plain text already, and labels are full of them.
    special = r"[\\`*<>|&$~]|\](?=\()|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def markdown_grid(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(map(markdown_text, row))} |\n" for row in (header, rule, *rows))


def to_markdown(table: Table) -> str:
    heading = f"### Table {table.number}. {markdown_text(table.title)}"
    return f"{heading}\n\n{markdown_grid(table.header, table.rows)}\n{markdown_text(table.notes)}\n"


def _width() -> int | None:
    """A log file has no edge to wrap at."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def filled(text: str) -> str:
    return textwrap.fill(text, width) if (width := _width()) else text


def to_text(table: Table) -> str:
    """Columns that a terminal has no room for go on below."""
    names = [row[0] for row in table.rows]
    grid = pd.DataFrame([row[1:] for row in table.rows], names, table.header[1:])
    width = _width()
    body = grid.rename_axis(columns=table.header[0]).to_string(line_width=width and width - 4)
    return f"\nTable {table.number}. {table.title}\n{body}\n{filled(table.caption)}"
