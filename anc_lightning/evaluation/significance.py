"""Say when two methods can be tested, and correct a table's p-values for their number."""

import numpy as np
from numpy.typing import ArrayLike

from anc_lightning.evaluation.confusion import Values
from anc_lightning.evaluation.uncertainty import Estimate

FEWEST = 3  # patients of a class


def why_untestable(auc: Estimate, patients: Values) -> str:
    """Empty if these data support a test. `patients` counts those of each class."""
    if (fewest := int(patients.min())) < FEWEST:
        return f"a class has {fewest} independent cases, and a test needs {FEWEST}"
    if np.isnan(auc.by_fold).any():
        return "all of a class lies in one fold"
    return ""


def holm(p_values: ArrayLike) -> Values:
    """Holm's step-down adjustment. An undefined p-value stays so, and is not counted."""
    p = np.asarray(p_values, np.float64)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
