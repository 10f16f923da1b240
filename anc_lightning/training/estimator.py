"""Fit a scikit-learn classifier to one partition's features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter


def fit_estimator(
    estimator: Any,
    features: NDArray[np.float64],
    labels: NDArray[np.int64],
    groups: NDArray[np.int64],
    seed: int,
) -> Pipeline:
    """Standardise the features, seed the estimator, and weigh the classes equally if it can."""
    pipeline = Pipeline([("scaler", StandardScaler()), ("estimator", estimator)])
    settings = pipeline.get_params()
    unseeded = [key for key in settings if key.endswith("__random_state") and settings[key] is None]
    pipeline.set_params(**dict.fromkeys(unseeded, seed))

    offered = {"groups": groups}
    # Its own class weights would be multiplied by ours.
    if not any(settings[key] for key in settings if key.endswith("__class_weight")):
        offered["sample_weight"] = compute_sample_weight("balanced", labels)
    last, prefix = estimator, "estimator__"
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    extras = {prefix + key: value for key, value in offered.items() if has_fit_parameter(last, key)}
    return pipeline.fit(features, labels, **extras)
