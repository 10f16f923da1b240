"""What our estimators share. Each is a dataclass of its settings, in scikit-learn's manner."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

Values = NDArray[np.float64]


class Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Expects standardised features."""

    def predict(self, X: Values) -> NDArray[np.generic]:
        return self.classes_[self.predict_proba(X).argmax(1)]


def targets_and_weights(
    labels: ArrayLike, weights: ArrayLike | None
) -> tuple[NDArray[np.generic], Values, Values]:
    """The classes, each slice's one-hot target, and weights that add up to 1."""
    classes, numbers = np.unique(labels, return_inverse=True)
    shares = np.ones(len(numbers)) if weights is None else np.asarray(weights, np.float64)
    return classes, np.eye(len(classes))[numbers], shares / shares.sum()
