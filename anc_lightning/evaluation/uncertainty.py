"""The one interval and the one test, which allow for the luck of patients and of training.

Both come from two jackknives of a pooled score. One leaves out each patient, and the other each
fold, and with it that fold's fit. docs/statistics.md has the reasons and the simulation.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from anc_lightning.evaluation.confusion import Values

ALPHA = 0.05
_MOST_LEFT_OUT = 1000  # more groups than this are left out several at a time
_WEIGHTS_AT_ONCE = 2**18  # few enough to stay in the processor's cache
# A variance on one or two degrees of freedom is often tiny by chance, and Satterthwaite's rule
# then trusts it. Counting it so many times in that rule keeps the worst false alarms under 7%.
_DISTRUST = {1: 9.0, 2: 1.2}
# Without signal, many folds vary up to a quarter more together than their jackknife shows. On
# three folds or fewer, the width of the t distribution covers that.
_OVERLAP = 1.25

Numbers = NDArray[np.int64]
# Some scores for each row of weights, which says whether each slice or patient counts.
Scorer = Callable[[Values], Mapping[str, Values]]


class Difference(NamedTuple):
    """An estimate, its 95% interval, and the two-sided p-value of there being none."""

    difference: float
    low: float
    high: float
    p: float


class Basis(NamedTuple):
    """What a score rests on, and the values that it can take."""

    patients: float  # those that it is a share of
    fewest: float  # those of the smallest class among them
    worst: float = 0.0
    best: float = 1.0


@dataclass(frozen=True)
class Estimate:
    """A pooled score as a fraction, and what it owes to each patient and fold. A row is a run."""

    runs: Values
    by_group: Values  # its change without each group, scaled so that squares add up to a variance
    by_fold: Values  # the same for each fold. NaN where the others have no score
    same_folds: bool  # whether every run has the same ones, as by site
    basis: Basis

    @property
    def mean(self) -> float:
        return float(self.runs.mean())

    def of_runs(self, rows: Numbers) -> "Estimate":
        return replace(
            self, runs=self.runs[rows], by_group=self.by_group[rows], by_fold=self.by_fold[rows]
        )

    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, for as many independent cases as would give this variance.

        So it stays in range, and has a width even where no mistake was made.
        """
        patients, _, worst, best = self.basis
        if np.isnan(self.mean) or not patients:
            return np.nan, np.nan
        variance, freedom = self._variance(self._sampling + self._one_patient)
        share = np.clip((self.mean - worst) / (best - worst), 0, 1)
        smoothed = (patients * share + 1) / (patients + 2)
        # A fit can fail badly but cannot succeed wildly, and a few fits may hold no failure.
        cautious = min(
            freedom, max(1.5, self._fits_freedom**2 / 2) if self._fits_freedom else np.inf
        )
        k = stdtrit([cautious, freedom], 1 - ALPHA / 2) ** 2 * variance
        k /= (best - worst) ** 2 * smoothed * (1 - smoothed)
        ends = (share + k / 2 + [-1, 1] * np.sqrt(k * share * (1 - share) + k**2 / 4)) / (1 + k)
        low, high = np.sort(worst + (best - worst) * np.clip(ends, 0, 1))
        return float(low), float(high)

    def against(self, other: "Estimate") -> Difference:
        """A t-test of this less the other. Both must be of as many runs, on the same slices."""
        paired = replace(
            self,
            runs=self.runs - other.runs,
            by_group=self.by_group - other.by_group,
            by_fold=self.by_fold - other.by_fold,
        )
        variance, freedom = paired._variance(max(paired._sampling, 2 * self._one_patient))
        margin = stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(variance)
        reach = abs(self.basis.best - self.basis.worst)
        low, high = np.clip([paired.mean - margin, paired.mean + margin], -reach, reach)
        p = 2 * stdtr(freedom, -abs(paired.mean) / np.sqrt(variance))
        return Difference(paired.mean, float(low), float(high), float(p))

    @property
    def _sampling(self) -> float:
        """The variance from which patients were drawn, with the fits held fixed."""
        return float(np.square(np.nan_to_num(self.by_group).mean(0)).sum())

    @property
    def _one_patient(self) -> float:
        """What one patient who went the other way would add: a few may show no spread at all."""
        return ((self.basis.best - self.basis.worst) / (self.basis.patients + 2)) ** 2

    @property
    def _fits_freedom(self) -> int:
        runs, folds = self.by_fold.shape
        return runs - 1 if folds == 1 else (folds - 1) * (1 if self.same_folds else runs)

    def _variance(self, of_patients: float) -> tuple[float, float]:
        """That of the mean of the runs, and its degrees of freedom."""
        (runs, folds), freedom = self.by_fold.shape, self._fits_freedom
        by_fold, overlap = np.nan_to_num(self.by_fold), _OVERLAP if freedom > 2 else 1
        if folds == 1:  # only the seeds tell how training went
            of_fits = self.runs.var(ddof=min(1, freedom)) / runs
        elif self.same_folds:
            of_fits = overlap * np.square(by_fold.mean(0)).sum()
        else:
            # Folds vary with their fits, which more runs average out, and with their patients.
            # That part stays, and stands for what the folds share by training on one another.
            of_fits = overlap * np.square(by_fold).sum() / runs**2
            of_patients += overlap * self._sampling * (1 - 1 / runs)
        doubted, most = of_fits * _DISTRUST.get(freedom, 1), max(self.basis.fewest - 1, 1)
        scatter = of_patients**2 / most + doubted**2 / max(freedom, 1)
        return of_patients + of_fits, min(most, (of_patients + doubted) ** 2 / scatter)


def jackknife(
    runs: Sequence[Scorer], groups: Numbers, folds: Sequence[Numbers], bases: Mapping[str, Basis]
) -> dict[str, Estimate]:
    """An estimate of each score that `bases` names.

    `folds` has each run's fold of each slice. Without any, one fit predicted them all.
    """
    units = pd.factorize(groups, sort=True)[0]
    if (count := units.max() + 1) > _MOST_LEFT_OUT:  # alike for all methods, so that they pair
        units = np.random.default_rng(0).permutation(count)[units] % _MOST_LEFT_OUT
    parts = np.array([pd.factorize(own)[0] for own in folds or [0 * units] * len(runs)])
    same_folds = bool((parts == parts[0]).all())

    def scores(run: Scorer, weights: Values) -> Values:
        found = run(weights)
        return np.array([found[name] for name in bases])

    def changes(run: Scorer, whole: Values, left_out: Numbers, columns: int) -> Values:
        if (count := left_out.max() + 1) == 1:
            return np.zeros((len(bases), columns))
        without = np.hstack([scores(run, weights) for weights in _leaving_out(left_out)])
        return np.pad((without - whole) * np.sqrt(1 - 1 / count), [(0, 0), (0, columns - count)])

    wholes, by_group, by_fold = [], [], []
    for run, own_folds in zip(runs, parts, strict=True):
        wholes.append(scores(run, np.ones((1, len(groups)))))
        by_group.append(changes(run, wholes[-1], units, units.max() + 1))
        by_fold.append(changes(run, wholes[-1], own_folds, parts.max() + 1))
    by_score = zip(np.hstack(wholes), np.stack(by_group, 1), np.stack(by_fold, 1), strict=True)
    return {
        name: Estimate(*arrays, same_folds, bases[name])
        for name, arrays in zip(bases, by_score, strict=True)
    }


def _leaving_out(units: Numbers) -> Iterator[Values]:
    """Weights that leave out each unit in turn, some units at a time."""
    numbers, step = np.arange(units.max() + 1), max(1, _WEIGHTS_AT_ONCE // len(units))
    for start in range(0, len(numbers), step):
        yield (units != numbers[start : start + step, None]).astype(np.float64)
