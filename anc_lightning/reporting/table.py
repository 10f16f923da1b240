"""A table and its cells, before they take the form of a terminal, Markdown, LaTeX or HTML."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anc_lightning.reporting.phrases import number, span
from anc_lightning.reporting.summary import Scores

HEADINGS = {
    "sensitivity": "Sens.",
    "specificity": "Spec.",
    "precision": "Prec.",
    "accuracy": "Acc.",
    "f1": "F1",
    "mcc": "MCC",
    "fmi": "FMI",
    "auc": "AUC",
    "balanced_accuracy": "Bal. acc.",
    "npv": "NPV",
    "pr_auc": "PR-AUC",
    "brier": "Brier",
}
HEADLINE = ("accuracy", "mcc", "auc")


@dataclass(frozen=True, eq=False)
class Table:
    stem: str  # of its files, which it shares with the same table on other data
    number: str
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str
    values: pd.DataFrame  # the same figures, unrounded, for its CSV
    rule_above: int | None = None  # a row
    warnings: tuple[str, ...] = ()

    @property
    def notes(self) -> str:
        return " ".join([self.caption, *self.warnings])


def by_stem(tables: Iterable[Table]) -> dict[str, list[Table]]:
    """The same table on several datasets or splits shares its files."""
    grouped = defaultdict(list)
    for table in tables:
        grouped[table.stem].append(table)
    return grouped


def stacked_values(tables: Iterable[Table]) -> pd.DataFrame:
    return pd.concat(table.values for table in tables)


def score_values(scores: Scores, names: Sequence[str], prefix: str = "") -> dict[str, object]:
    return {
        f"{prefix}{name}" + ("" if column == "mean" else f"_{column}"): value
        for name in names
        for column, value in scores.overall.loc[name].items()
    }


def mean_cell(scores: Scores, name: str) -> str:
    mean, sd = scores.mean(name), scores.overall.at[name, "sd"]
    return number(mean) if np.isnan(sd) else f"{number(mean)} ± {number(sd)}"


def interval_cell(scores: Scores, name: str) -> str:
    mean = scores.mean(name)
    return number(mean) if np.isnan(mean) else f"{number(mean, 1)} ({span(*scores.interval(name))})"
