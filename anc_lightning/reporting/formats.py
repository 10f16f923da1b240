"""Render tables for a terminal, Markdown and CSV, so that users' text stays text in each."""

import re

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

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


def print_table(table: Table) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a log file has no edge to wrap at
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, heading in enumerate(table.header):
        grid.add_column(heading, justify="right" if number else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(Text, row))
    console.print(Text(f"\nTable {table.number}. {table.title}", style="bold"))
    console.print(grid)
    console.print(Text(table.caption, style="dim"))
