"""Output layers that are fitted by least squares."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

Values = NDArray[np.float64]


def with_bias(values: Values) -> Values:
    return np.concatenate([values, np.ones_like(values[..., :1])], axis=-1)


def least_squares(hidden: Values, targets: Values, weights: Values) -> Values:
    """Output weights by pseudo-inverse, for one hidden layer (slices, units) or a stack of them."""
    weighted = hidden.mT * weights
    return np.linalg.pinv(weighted @ hidden, rtol=1e-9, hermitian=True) @ (weighted @ targets)


def as_probabilities(outputs: Values) -> Values:
    """Outputs can leave 0..1. This softmax agrees with them near chance, and keeps their order."""
    return softmax(outputs * outputs.shape[1], axis=1)
