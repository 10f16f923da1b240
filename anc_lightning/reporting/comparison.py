"""Rows that share a table, each tested against its reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from anc_lightning.evaluation.significance import (
    ALPHA,
    Difference,
    corrected_t_test,
    holm,
)
from anc_lightning.reporting.phrases import is_control
from anc_lightning.reporting.summary import Scores, Summary


@dataclass(frozen=True, eq=False)
class Comparison:
    """The methods of Table 7 or Table 8 on one split. `against` gives a row's reference."""

    table: int
    rows: list[Summary]
    against: dict[Summary, Summary]

    @cached_property
    def slice_tests(self) -> pd.DataFrame:
        """By method. Differences are the method's less its reference's, in points."""
        return self._adjusted([_test_slices(*pair) for pair in self.against.items()])

    @cached_property
    def patient_tests(self) -> pd.DataFrame:
        tests = [
            _named(own, other) | _test_draws(own.patients, other.patients)
            for own, other in self.against.items()
            if own.patients and other.patients and _shared_runs(own, other)
        ]
        return self._adjusted(tests)

    def _adjusted(self, tests: list[dict[str, object]]) -> pd.DataFrame:
        """Holm's correction covers the table, without its controls."""
        table = pd.DataFrame(tests, [test["method"] for test in tests])
        controls = [own.method["label"] for own in self.rows if is_control(own.method)]
        for column in table.columns.intersection(["p", "auc_p"]):
            table[f"{column}_holm"] = holm(table[column].mask(table.method.isin(controls)))
        return table.assign(table=self.table)


def verdict(test: pd.Series) -> str:
    """What a row of tests says of its method."""
    if np.isnan(test.p_holm):
        return "not tested"
    if test.p_holm >= ALPHA:
        return "no detectable difference"
    return "better" if test.difference > 0 else "worse"


def _shared_runs(own: Summary, other: Summary) -> int:
    return len(set(own.results.complete_runs) & set(other.results.complete_runs))


def _named(own: Summary, other: Summary) -> dict[str, object]:
    return {**own.names, "against": other.method["label"]}


def _test_slices(own: Summary, other: Summary) -> dict[str, object]:
    folds = own.results.split["folds"]
    if folds == 1:
        return _named(own, other) | _test_draws(own.slices, other.slices)
    differences = (own.fold_mcc - other.fold_mcc).dropna()  # of the runs that both have
    untested = Difference(*[np.nan] * 4)
    test = corrected_t_test(differences, folds) if len(differences) else untested
    return _named(own, other) | {"test": "corrected t", "folds": len(differences), **test._asdict()}


def _test_draws(own: Scores, other: Scores) -> dict[str, object]:
    row: dict[str, object] = {"test": "paired bootstrap"}
    for name, prefix in [("mcc", ""), ("auc", "auc_")]:
        test = own.against(other, name)
        row |= {prefix + key: value for key, value in test._asdict().items()}
    return row
