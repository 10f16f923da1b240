"""Fit a classifier with scikit-learn's `fit` and `predict_proba` to one partition's features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

Values = NDArray[np.float64]


def fit_estimator(
    estimator: Any,
    features: Values,
    labels: NDArray[np.int64],
    groups: NDArray[np.int64],
    seed: int,
    standardise: bool = True,
) -> dict[str, Any]:
    """Seed the estimator, and weigh the classes equally if it can. Gives it and its scaler."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for key, value in settings.items():
        if key.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{key: seed})

    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    extras: dict[str, Any] = {}
    # A search takes its groups among any other keywords.
    if has_fit_parameter(last, "groups") or "Group" in type(getattr(last, "cv", None)).__name__:
        extras[f"{prefix}groups"] = groups
    has_weights = any(settings[key] for key in settings if key.endswith("class_weight"))
    if has_fit_parameter(last, "sample_weight") and not has_weights:  # they would multiply
        extras[f"{prefix}sample_weight"] = compute_sample_weight("balanced", labels)

    scaler = StandardScaler(with_mean=standardise, with_std=standardise)
    estimator.fit(scaler.fit_transform(features), labels, **extras)
    return {"scaler": scaler, "estimator": estimator}


def predict(fitted: dict[str, Any], features: Values) -> Values:
    scaled = fitted["scaler"].transform(features)
    return np.asarray(fitted["estimator"].predict_proba(scaled), np.float64)
