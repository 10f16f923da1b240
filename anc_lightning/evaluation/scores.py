"""Score each run's pooled predictions, and estimate the mean of the runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from anc_lightning.evaluation.confusion import Values, from_confusion, further_from_confusion
from anc_lightning.evaluation.uncertainty import Basis, Estimate, Numbers, jackknife

MAIN = ("sensitivity", "specificity", "precision", "accuracy", "f1", "mcc", "fmi", "auc")
FURTHER = ("balanced_accuracy", "npv", "pr_auc", "brier")
INDICATORS = MAIN + FURTHER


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
        scores = (
            from_confusion(confusion, self.positive)
            | further_from_confusion(confusion, self.positive)
            | {"auc": auc, "pr_auc": pr_auc, "brier": totals[:, 0] / weights.sum(1)}
        )
        # With one true class, the convention's 0 would make a perfect method look like a coin.
        scores["mcc"][np.count_nonzero(confusion.sum(2), axis=1) < 2] = np.nan
        return scores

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


def estimate(
    runs: Sequence[Predictions], groups: Numbers, folds: Sequence[Numbers]
) -> dict[str, Estimate]:
    """Every indicator, for runs on the same slices. `folds` has each run's fold of each slice."""
    bases = [_bases(run, groups) for run in runs]
    means = {name: Basis(*np.mean([own[name] for own in bases], 0)) for name in runs[0].scores()}
    return jackknife([run.weighted_scores for run in runs], groups, folds, means)


def patients_of_each_class(run: Predictions, groups: Numbers) -> Values:
    return _count(groups, (run.labels == k for k in range(run.probabilities.shape[1])))


def _bases(run: Predictions, groups: Numbers) -> dict[str, Basis]:
    """Sensitivity rests on the sick alone, and precision on those who were called sick."""

    def averaged(counts: Values) -> Basis:
        """A mean of shares is as uncertain as one share of so many."""
        return Basis(len(counts) ** 2 / (1 / counts).sum() if counts.all() else 0, counts.min())

    def of(classes: Numbers, inside: bool) -> Basis:
        return averaged(_count(groups, ((classes == k) == inside for k in run.scored_classes)))

    predicted, each = run.probabilities.argmax(1), patients_of_each_class(run, groups)
    classes, everyone = averaged(each[each > 0]), len(np.unique(groups))
    return {
        **dict.fromkeys(["sensitivity", "f1", "fmi", "pr_auc"], of(run.labels, True)),
        **dict.fromkeys(["auc", "balanced_accuracy"], classes),
        "mcc": classes._replace(worst=-1),
        "specificity": of(run.labels, False),
        "precision": of(predicted, True),
        "npv": of(predicted, False),
        "accuracy": Basis(everyone, everyone),
        "brier": Basis(everyone, everyone, worst=1 if len(each) == 2 else 2, best=0),
    }


def _count(groups: Numbers, subsets: Iterable[NDArray[np.bool_]]) -> Values:
    return np.array([len(np.unique(groups[rows])) for rows in subsets], np.float64)
