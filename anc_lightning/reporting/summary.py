"""Pool each complete run's folds, score it, and summarise the runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from anc_lightning.base.errors import first_few
from anc_lightning.evaluation.scores import INDICATORS, Predictions, bootstrap_intervals
from anc_lightning.study.results import Results


@dataclass(frozen=True, eq=False)
class Summary:
    """One method on one split, in percent. Both tables are empty until a run is complete."""

    results: Results
    runs: pd.DataFrame  # a row per run, a column per indicator
    overall: pd.DataFrame  # a row per indicator: mean, sd, low, high

    @property
    def names(self) -> dict[str, str]:
        """The columns that say whose figures these are."""
        results = self.results
        return {
            "dataset": results.dataset["label"],
            "origin": "synthetic" if results.dataset["synthetic"] else "real",
            "split": results.split["label"],
            "method": results.method["label"],
        }

    def one_fold(self, run: int, fold: int) -> str:
        """A sentence on a single fit."""
        rows = self.results.predictions
        rows = rows[(rows.run == run) & (rows.fold == fold)]
        scores = _as_predictions(self.results, rows).scores()
        figures = ", ".join(
            f"{name} {100 * scores[name]:.1f}" for name in ("accuracy", "mcc", "auc")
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
        whose = "{method} on {dataset} ({origin}), split {split}".format(**self.names)
        return f"Not pooled: {whose}: {first_few(gaps, 10)}." if gaps else None


def _as_predictions(results: Results, rows: pd.DataFrame) -> Predictions:
    classes, positive = results.dataset["classes"], results.dataset["positive"]
    labels = pd.Index(classes).get_indexer(results.catalogue.label.iloc[rows["slice"]])
    return Predictions(
        labels.astype(np.int64),
        rows[results.probability_columns].to_numpy(),
        None if positive is None else classes.index(positive),
    )


def summarise(results: Results) -> Summary:
    complete = [run for run, missing in results.missing_folds().items() if not missing]
    if not complete:
        return Summary(
            results,
            pd.DataFrame(columns=INDICATORS),
            pd.DataFrame(columns=["mean", "sd", "low", "high"]),
        )
    by_run = results.predictions.sort_values("slice").groupby("run")
    pooled = [_as_predictions(results, by_run.get_group(run)) for run in complete]
    runs = 100 * pd.DataFrame([run.scores() for run in pooled], index=complete)

    groups = results.catalogue.group.to_numpy()[by_run.get_group(complete[0])["slice"]]
    intervals = 100 * pd.DataFrame(bootstrap_intervals(pooled, groups), index=["low", "high"]).T
    # An indicator that is undefined in one run has no mean: dropping that run would flatter it.
    spread = pd.DataFrame({"mean": runs.mean(skipna=False), "sd": runs.std(skipna=False)})
    return Summary(results, runs, spread.join(intervals))
