"""Score each run's pooled predictions, and bootstrap the mean of the runs by patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from anc_lightning.evaluation.confusion import Values, from_confusion

INDICATORS = ("sensitivity", "specificity", "precision", "accuracy", "f1", "mcc", "fmi", "auc")
DRAWS = 2000
_WEIGHTS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Predictions:
    """One method's probabilities (slices, classes) for slices of known labels."""

    labels: NDArray[np.int64]
    probabilities: Values
    positive: int | None

    @property
    def scored_classes(self) -> Sequence[int]:
        """The positive class, or every class where there is none."""
        return range(self.probabilities.shape[1]) if self.positive is None else [self.positive]

    def scores(self) -> dict[str, float]:
        """Every one of `INDICATORS`, as a fraction."""
        values = self.weighted_scores(np.ones((1, len(self.labels))))
        return {name: float(value[0]) for name, value in values.items()}

    def weighted_scores(self, weights: Values) -> dict[str, Values]:
        """The scores for each row of `weights`, which says how often each slice counts."""
        count = self.probabilities.shape[1]
        cells = self.labels * count + self.probabilities.argmax(1)
        confusion = weights @ (cells[:, None] == np.arange(count * count))
        areas = [
            _auc(self.labels == k, self.probabilities[:, k], weights) for k in self.scored_classes
        ]
        seven = from_confusion(confusion.reshape(-1, count, count), self.positive)
        return seven | {"auc": np.mean(areas, axis=0)}


def _auc(positive: NDArray[np.bool_], score: Values, weights: Values) -> Values:
    """The chance that a positive outranks a negative, a tie counting half.

    One sort serves every row of weights, where scikit-learn would sort for each.
    """
    negatives = np.flatnonzero(~positive)[np.argsort(score[~positive])]
    below = np.pad(weights[:, negatives].cumsum(1), ((0, 0), (1, 0)))
    first = np.searchsorted(score[negatives], score[positive], "left")
    last = np.searchsorted(score[negatives], score[positive], "right")
    counted = weights[:, positive]
    wins = (counted * (below[:, first] + below[:, last])).sum(1) / 2
    with np.errstate(invalid="ignore"):
        return np.asarray(wins / (counted.sum(1) * below[:, -1]))


def bootstrap_intervals(
    runs: Sequence[Predictions], groups: NDArray[np.int64]
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals of the runs' mean. Each draw of groups applies to every run."""
    _, members = np.unique(groups, return_inverse=True)
    count = members.max() + 1
    rng = np.random.default_rng(0)
    means: dict[str, list[Values]] = {name: [] for name in INDICATORS}
    for draws in np.array_split(np.arange(DRAWS), 1 + DRAWS * len(groups) // _WEIGHTS_AT_ONCE):
        drawn = rng.multinomial(count, np.full(count, 1 / count), len(draws))
        weights = drawn[:, members].astype(np.float64)
        scores = [run.weighted_scores(weights) for run in runs]
        for name in INDICATORS:
            means[name].append(np.mean([score[name] for score in scores], axis=0))

    intervals = {}
    for name, chunks in means.items():
        # A draw without one of the classes leaves some indicators undefined.
        defined = (values := np.concatenate(chunks))[~np.isnan(values)]
        low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
        intervals[name] = (float(low), float(high))
    return intervals
