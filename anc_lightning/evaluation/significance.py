"""Test whether two methods differ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from anc_lightning.evaluation.confusion import Values
from anc_lightning.evaluation.scores import interval

ALPHA = 0.05


class Difference(NamedTuple):
    """An estimate, its 95% interval, and the two-sided p-value of there being none."""

    difference: float
    low: float
    high: float
    p: float


def corrected_t_test(differences: ArrayLike, folds: int) -> Difference:
    """Nadeau and Bengio's test of paired differences, one for each fold of each run.

    Folds share most of their training slices, so a plain t-test understates the variance. Their
    correction adds the ratio of held-out to training slices, which is 1 / (folds - 1).
    """
    values = np.asarray(differences, np.float64)
    mean, freedom = float(values.mean()), len(values) - 1
    error = float(np.sqrt((1 / len(values) + 1 / (folds - 1)) * values.var(ddof=1)))
    if error < 1e-12 < abs(mean):
        # t would be infinite, on a few folds' luck. This is the chance that all their signs agree.
        return Difference(mean, np.nan, np.nan, 0.5**freedom)
    p = 2 * stdtr(freedom, -abs(mean) / error) if error >= 1e-12 else 1.0
    margin = error * float(stdtrit(freedom, 1 - ALPHA / 2))
    return Difference(mean, mean - margin, mean + margin, float(p))


def bootstrap_test(difference: float, draws: Values) -> Difference:
    """`draws` are the difference in paired bootstrap draws. p is twice their smaller tail."""
    defined = draws[~np.isnan(draws)]
    tail = min((defined <= 0).sum(), (defined >= 0).sum())
    p = min(1.0, 2 * (tail + 1) / (len(defined) + 1)) if len(defined) else np.nan
    return Difference(difference, *interval(draws), float(p))


def holm(p_values: ArrayLike) -> Values:
    """Holm's step-down adjustment. An undefined p-value stays so, and is not counted."""
    p = np.asarray(p_values, np.float64)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
