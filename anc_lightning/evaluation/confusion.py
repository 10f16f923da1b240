"""The paper's seven indicators (section 3.6), from confusion matrices."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = NDArray[np.float64]


def indicators(tp: float, fn: float, fp: float, tn: float) -> dict[str, float]:
    """Sensitivity, specificity, precision, accuracy, F1, MCC and FMI, as fractions.

    An undefined indicator is NaN, except that MCC with an empty margin is 0 by convention.
    """
    if min(tp, fn, fp, tn) < 0:
        raise ValueError(f"counts cannot be negative: tp={tp}, fn={fn}, fp={fp}, tn={tn}")
    values = from_confusion([[tp, fn], [fp, tn]], positive=0)
    return {name: float(value) for name, value in values.items()}


def from_confusion(confusion: ArrayLike, positive: int | None) -> dict[str, Values]:
    """The indicators of matrices (..., true class, predicted class).

    With no positive class, those of each class against the rest are averaged.
    """
    counts = np.asarray(confusion, np.float64)
    actual, predicted = counts.sum(-1), counts.sum(-2)
    hits, total = np.diagonal(counts, axis1=-2, axis2=-1), actual.sum(-1)
    others = total[..., None] - actual

    with np.errstate(invalid="ignore", divide="ignore"):
        sensitivity, precision = hits / actual, hits / predicted
        spread = (total**2 - (actual**2).sum(-1)) * (total**2 - (predicted**2).sum(-1))
        covariance = hits.sum(-1) * total - (actual * predicted).sum(-1)
        return {
            "sensitivity": over_classes(sensitivity, positive),
            "specificity": over_classes((others - predicted + hits) / others, positive),
            "precision": over_classes(precision, positive),
            "accuracy": hits.sum(-1) / total,
            "f1": over_classes(2 * hits / (actual + predicted), positive),
            "mcc": np.where(spread > 0, covariance / np.sqrt(spread), 0.0),
            "fmi": over_classes(np.sqrt(precision * sensitivity), positive),
        }


def further_from_confusion(confusion: ArrayLike, positive: int | None) -> dict[str, Values]:
    """Balanced accuracy and the negative predictive value, which the paper does not give."""
    counts = np.asarray(confusion, np.float64)
    actual, hits = counts.sum(-1), np.diagonal(counts, axis1=-2, axis2=-1)
    rejected = actual.sum(-1, keepdims=True) - counts.sum(-2)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "balanced_accuracy": over_classes(hits / actual, None),
            "npv": over_classes((rejected - actual + hits) / rejected, positive),
        }


def over_classes(values: Values, positive: int | None) -> Values:
    """The positive class's value along the last axis, or the macro average."""
    return np.asarray(values.mean(-1) if positive is None else values[..., positive])
