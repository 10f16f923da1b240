"""Pool each complete run's folds, score it by slice and by patient, and summarise the runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from anc_lightning.base.errors import first_few
from anc_lightning.evaluation.scores import Predictions, estimate, patients_of_each_class
from anc_lightning.evaluation.significance import why_untestable
from anc_lightning.evaluation.uncertainty import Difference, Estimate, Numbers
from anc_lightning.reporting.phrases import grouping, number
from anc_lightning.study.labels import Record
from anc_lightning.study.results import Results


@dataclass(frozen=True, eq=False)
class Scores:
    """The indicators of some runs, in percent."""

    predictions: list[Predictions]  # of each run, on the same slices or patients
    runs: pd.DataFrame  # a row per run, a column per indicator
    overall: pd.DataFrame  # a row per indicator: mean, sd, low, high
    estimates: dict[str, Estimate]
    untestable: str  # why these data support no test, if they do not

    @classmethod
    def of(
        cls, runs: dict[int, Predictions], groups: Numbers, folds: Sequence[Numbers] = ()
    ) -> "Scores":
        pooled = list(runs.values())
        estimates = estimate(pooled, groups, folds)
        table = 100 * pd.DataFrame({name: e.runs for name, e in estimates.items()}, list(runs))
        ends = {name: own.interval() for name, own in estimates.items()}
        # An indicator that is undefined in one run has no mean: dropping that run would flatter it.
        spread = pd.DataFrame({"mean": table.mean(skipna=False), "sd": table.std(skipna=False)})
        overall = spread.join(100 * pd.DataFrame(ends, ["low", "high"]).T)
        reason = why_untestable(estimates["auc"], patients_of_each_class(pooled[0], groups))
        return cls(pooled, table, overall, estimates, reason)

    def mean(self, indicator: str) -> float:
        return float(self.overall.at[indicator, "mean"])

    def paired_runs(self, other: "Scores") -> tuple[Numbers, Numbers]:
        """The rows of the runs that both have or, failing those, of as many runs of each."""
        ours, theirs = self.runs.index, other.runs.index
        if len(shared := ours.intersection(theirs)):
            return ours.get_indexer(shared), theirs.get_indexer(shared)
        return (first := np.arange(min(len(ours), len(theirs)))), first

    def against(self, other: "Scores", indicator: str) -> Difference:
        """In points. Both must be of the same slices or patients."""
        ours, theirs = (
            scores.estimates[indicator].of_runs(rows)
            for scores, rows in zip((self, other), self.paired_runs(other), strict=True)
        )
        difference, low, high, p = ours.against(theirs)
        if self.untestable:
            low = high = p = np.nan
        return Difference(100 * difference, 100 * low, 100 * high, p)

    def interval(self, indicator: str) -> tuple[float, float]:
        return float(self.overall.at[indicator, "low"]), float(self.overall.at[indicator, "high"])


@dataclass(frozen=True, eq=False)
class Summary:
    """One method on one split. It has scores only if one of its runs is complete."""

    results: Results

    @property
    def method(self) -> Record:
        return self.results.method

    @property
    def names(self) -> dict[str, str]:
        """The columns that say whose figures these are."""
        results = self.results
        return {
            "dataset": results.dataset["label"],
            "origin": results.dataset["origin"],
            "groups": grouping(results.dataset),
            "split": results.split["label"],
            "method": results.method["label"],
        }

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """The predictions of the complete runs."""
        rows = self.results.predictions
        return rows[rows.run.isin(self.results.complete_runs)].sort_values(["run", "slice"])

    @cached_property
    def slices(self) -> Scores:
        return self._score(self.pooled.join(self.results.catalogue[["label", "group"]], on="slice"))

    @cached_property
    def patient_predictions(self) -> pd.DataFrame:
        """The mean of each patient's slices, in each run. Patients of two labels are left out."""
        catalogue = self.results.catalogue
        is_mixed = catalogue.groupby("patient").label.transform("nunique") > 1
        known = catalogue.loc[(catalogue.patient != "") & ~is_mixed, ["patient", "group", "label"]]
        # Summed in the order of predictions.csv, so that the last digit breaks ties as there.
        rows = self.pooled.join(catalogue[["path", "frame"]], on="slice")
        rows = rows.sort_values(["fold", "path", "frame"]).join(known, on="slice", how="inner")
        rows = rows.groupby(["run", *known])
        means = rows[self.results.probability_columns].mean()
        return means.assign(fold=rows.fold.first()).reset_index()

    @cached_property
    def patients(self) -> Scores | None:
        rows = self.patient_predictions
        return self._score(rows) if len(rows) else None

    @cached_property
    def sites(self) -> dict[str, Scores]:
        """Of each site's slices, where there are several sites."""
        rows = self.pooled.join(self.results.catalogue[["label", "group", "site"]], on="slice")
        if rows.site.nunique() < 2:
            return {}
        return {site or "unknown": self._score(own) for site, own in rows.groupby("site")}

    def _score(self, rows: pd.DataFrame) -> Scores:
        by_run = dict(list(rows.groupby("run")))
        runs = {run: as_predictions(self.results, own) for run, own in by_run.items()}
        folds = [own.fold.to_numpy() for own in by_run.values()]
        return Scores.of(runs, by_run[min(by_run)].group.to_numpy(), folds)

    def one_fold(self, run: int, fold: int) -> str:
        """A sentence on a single fit."""
        rows = self.results.predictions
        rows = rows[(rows.run == run) & (rows.fold == fold)]
        scores = as_predictions(self.results, rows).scores()
        figures = ", ".join(
            f"{name} {number(100 * scores[name], 1)}" for name in ("accuracy", "mcc", "auc")
        )
        return (
            f"This fold alone, on {len(rows)} {self.names['origin']} slices, in percent: {figures}."
        )

    def missing(self) -> str | None:
        """A sentence on the runs that are left out for want of a fold."""
        gaps = [
            f"run {run} lacks fold {'/'.join(map(str, folds))}"
            for run, folds in self.results.missing_folds().items()
            if folds
        ]
        return f"Not pooled: {self.method['label']}: {first_few(gaps, 10)}." if gaps else None


def as_predictions(results: Results, rows: pd.DataFrame) -> Predictions:
    """`rows` have probabilities, and either a label or a slice."""
    classes, positive = results.dataset["classes"], results.dataset["positive"]
    labels = rows.label if "label" in rows else results.catalogue.label.iloc[rows["slice"]]
    return Predictions(
        pd.Index(classes).get_indexer(labels).astype(np.int64),
        rows[results.probability_columns].to_numpy(),
        None if positive is None else classes.index(positive),
    )
