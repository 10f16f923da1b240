"""A table, before it takes the form of a terminal, Markdown, LaTeX or HTML."""

from dataclasses import dataclass

import pandas as pd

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
