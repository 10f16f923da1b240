"""Render tables for a terminal, Markdown and CSV, so that users' text stays text in each."""

import re
import shutil
import sys
import textwrap

import pandas as pd

from anc_lightning.reporting.tables import Table


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(include=["object", "string"])
    return table.assign(
        **{name: text[name].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text}
    ).to_csv(index=False, lineterminator="\n")


def to_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        # An underscore within a word is plain text already, and labels are full of them.
        return re.sub(
            r"[\\`*<>|&$]|\](?=\()|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split())
        )

    rule = ["---", *["---:"] * (len(table.header) - 1)]
    rows = [f"| {' | '.join(map(escape, row))} |" for row in (table.header, rule, *table.rows)]
    heading = f"### Table {table.number}. {escape(table.title)}"
    return "\n".join([heading, "", *rows, "", escape(table.caption), ""])


def to_text(table: Table) -> str:
    """Columns that a terminal has no room for go on below. A log file has no edge to wrap at."""
    names = [row[0] for row in table.rows]
    grid = pd.DataFrame([row[1:] for row in table.rows], names, table.header[1:])
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    body = grid.rename_axis(columns=table.header[0]).to_string(line_width=width and width - 4)
    caption = textwrap.fill(table.caption, width) if width else table.caption
    return f"\nTable {table.number}. {table.title}\n{body}\n{caption}"
