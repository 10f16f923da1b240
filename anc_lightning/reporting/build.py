"""Write STUDY/report from the stored fits, and show its tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from anc_lightning.base.errors import UserError
from anc_lightning.base.files import write_text
from anc_lightning.data.folds import kept_together
from anc_lightning.reporting.formats import to_csv, to_markdown, to_text
from anc_lightning.reporting.summary import Summary, summarise
from anc_lightning.reporting.tables import make_tables
from anc_lightning.study.results import read_results
from anc_lightning.study.store import Study


def build_report(folder: Path) -> list[Summary]:
    """Rewrite the report's files, which cover everything in the study."""
    Study(folder)  # refuses any other folder before a lock file lands in it
    # Of two sweeps that end together, the later must see the other's fits.
    with FileLock(folder / ".locks" / "report"):
        summaries = [summarise(results) for results in read_results(Study(folder))]
        if not summaries:
            raise UserError(f"{folder} holds no finished fit yet. Run train on it first.")
        files = {
            "predictions.csv": to_csv(pd.concat(map(_predictions, summaries))),
            "runs.csv": to_csv(pd.concat(_named(s, s.runs, "run") for s in summaries)),
            "summary.csv": to_csv(pd.concat(_named(s, s.overall, "indicator") for s in summaries)),
            "tables.md": "\n".join(
                [
                    *map(to_markdown, make_tables(summaries)),
                    *(f"    {note}\n" for note in _notes(summaries)),
                ]
            ),
        }
        for name, text in files.items():
            write_text(folder / "report" / name, text)
    return summaries


def print_report(folder: Path, summaries: Sequence[Summary], brief: bool = False) -> None:
    """`brief` leaves each ablation's runs to tables.md."""
    for table in make_tables(summaries, ablation_runs=not brief):
        print(to_text(table))
    print("", *_notes(summaries), sep="\n")
    print(f"Tables: {folder / 'report'} (tables.md, summary.csv, runs.csv, predictions.csv)")


def _notes(summaries: Sequence[Summary]) -> list[str]:
    return [note for summary in summaries if (note := summary.missing())]


def _named(summary: Summary, table: pd.DataFrame, index: str) -> pd.DataFrame:
    rows = table.astype(np.float64).rename_axis(index).reset_index()
    return pd.DataFrame(summary.names, rows.index).join(rows)


def _predictions(summary: Summary) -> pd.DataFrame:
    results = summary.results
    rows, classes = results.predictions, results.dataset["classes"]
    catalogue = results.catalogue.assign(
        group=kept_together(results.catalogue, results.split["kind"])
    )
    probabilities = rows[results.probability_columns].to_numpy()
    table = (
        pd.DataFrame(summary.names, rows.index)
        .join(rows[["run", "fold", "slice"]])
        .join(catalogue[["path", "frame", "patient", "group", "label"]], on="slice")
        .assign(predicted=np.array(classes)[probabilities.argmax(1)])
        .join(pd.DataFrame(probabilities, columns=classes).add_prefix("p_"))
    )
    return table.sort_values(["run", "fold", "path", "frame"])
