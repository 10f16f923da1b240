"""Score each run's pooled predictions, and bootstrap the mean of the runs by patient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from anc_lightning.evaluation.confusion import Values, from_confusion, further_from_confusion

MAIN = ("sensitivity", "specificity", "precision", "accuracy", "f1", "mcc", "fmi", "auc")
FURTHER = ("balanced_accuracy", "npv", "pr_auc", "brier")
INDICATORS = MAIN + FURTHER
DRAWS = 2000
_WEIGHTS_AT_ONCE = 2**18  # few enough to stay in the processor's cache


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
        totals = weights @ self._per_slice
        count = self.probabilities.shape[1]
        confusion = totals[:, 1:].reshape(-1, count, count)
        auc, pr_auc = np.mean([ranking.areas(weights) for ranking in self._rankings], axis=0)
        return (
            from_confusion(confusion, self.positive)
            | further_from_confusion(confusion, self.positive)
            | {"auc": auc, "pr_auc": pr_auc, "brier": totals[:, 0] / weights.sum(1)}
        )

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts by true class and predicted class."""
        count = self.probabilities.shape[1]
        return self._per_slice[:, 1:].sum(0).reshape(count, count).astype(np.int64)

    @property
    def squared_errors(self) -> Values:
        """Each slice's part in the Brier score. With two classes, only one's error counts."""
        count = self.probabilities.shape[1]
        errors = np.square(self.probabilities - np.eye(count)[self.labels]).sum(1)
        return errors / (2 if count == 2 else 1)

    @cached_property
    def _per_slice(self) -> Values:
        """Each slice's squared error, then a 1 in its cell of the confusion matrix."""
        count = self.probabilities.shape[1]
        cells = self.labels * count + self.probabilities.argmax(1)
        return np.column_stack([self.squared_errors, cells[:, None] == np.arange(count**2)])

    @cached_property
    def _rankings(self) -> list["_Ranking"]:
        return [_Ranking(self.labels == k, self.probabilities[:, k]) for k in self.scored_classes]


class _Ranking:
    """Slices by falling score. One sort serves all weights, where scikit-learn sorts for each."""

    def __init__(self, is_positive: NDArray[np.bool_], score: Values) -> None:
        order = np.argsort(-score)
        self.positives, self.negatives = order[is_positive[order]], order[~is_positive[order]]
        own, others = -score[self.positives], -score[self.negatives]
        # For each positive: the negatives above it, those above or level, and likewise positives.
        self.above = np.searchsorted(others, own, "left")
        self.level = np.searchsorted(others, own, "right")
        self.own_level = np.searchsorted(own, own, "right")

    def areas(self, weights: Values) -> tuple[Values, Values]:
        """The area under the ROC curve, in which a tie counts half, and the average precision."""
        counted = weights.take(self.positives, 1)
        true, false = _running_sum(counted), _running_sum(weights.take(self.negatives, 1))
        hits, alarms = true.take(self.own_level, 1), false.take(self.level, 1)
        losses = np.vecdot(counted, false.take(self.above, 1) + alarms) / 2
        precisions = np.vecdot(counted, hits / (hits + alarms + 1e-300))
        with np.errstate(invalid="ignore"):
            return 1 - losses / (true[:, -1] * false[:, -1]), precisions / true[:, -1]


def _running_sum(weights: Values) -> Values:
    sums = np.zeros((len(weights), weights.shape[1] + 1))
    weights.cumsum(1, out=sums[:, 1:])
    return sums


def bootstrap(runs: Sequence[Predictions], groups: NDArray[np.int64]) -> dict[str, Values]:
    """The runs' mean of each indicator, in each draw of groups. A draw applies to every run."""
    means: dict[str, list[Values]] = {name: [] for name in INDICATORS}
    for weights in _draws(groups):
        scores = [run.weighted_scores(weights) for run in runs]
        for name in INDICATORS:
            means[name].append(np.mean([score[name] for score in scores], axis=0))
    return {name: np.concatenate(values) for name, values in means.items()}


def bootstrap_means(values: Values, groups: NDArray[np.int64]) -> Values:
    """The mean of each column of `values`, which has a row for each slice, in each draw."""
    return np.vstack([weights @ values / weights.sum(1)[:, None] for weights in _draws(groups)])


def _draws(groups: NDArray[np.int64]) -> Iterator[Values]:
    """How often each slice counts in each draw, some draws at a time.

    The same groups always get the same draws, so two methods' values are paired.
    """
    _, members = np.unique(groups, return_inverse=True)
    count = members.max() + 1
    rng = np.random.default_rng(0)
    chunks = min(DRAWS, 1 + DRAWS * len(groups) // _WEIGHTS_AT_ONCE)
    for draws in np.array_split(np.arange(DRAWS), chunks):
        picks = rng.integers(count, size=(len(draws), count)) + count * (draws - draws[0])[:, None]
        drawn = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        yield drawn.astype(np.float64).take(members, 1)


def interval(draws: Values) -> tuple[float, float]:
    """The 95% percentile interval. A draw without one of the classes may be undefined."""
    defined = draws[~np.isnan(draws)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)
