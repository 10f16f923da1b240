"""Rows that share a table, each tested against its reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from anc_lightning.evaluation.significance import holm
from anc_lightning.evaluation.uncertainty import ALPHA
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
        pairs = self.against.items()
        return self._adjusted([_test(a, b, a.slices, b.slices) for a, b in pairs])

    @cached_property
    def patient_tests(self) -> pd.DataFrame:
        pairs = self.against.items()
        return self._adjusted(
            [_test(a, b, a.patients, b.patients) for a, b in pairs if a.patients and b.patients]
        )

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
    if test.p_holm < ALPHA:
        return "better" if test.difference > 0 else "worse"
    if test.auc_p_holm < ALPHA:
        return "better in AUC only" if test.auc_difference > 0 else "worse in AUC only"
    return "no detectable difference"


def _test(method: Summary, reference: Summary, ours: Scores, theirs: Scores) -> dict[str, object]:
    row: dict[str, object] = {
        **method.names,
        "against": reference.method["label"],
        "test": "not tested" if ours.untestable else "jackknife t",
        "not_tested": ours.untestable,
        "folds": len(ours.paired_runs(theirs)[0]) * method.results.split["folds"],
    }
    for name, prefix in [("mcc", ""), ("auc", "auc_")]:
        row |= {prefix + key: value for key, value in ours.against(theirs, name)._asdict().items()}
    return row
