"""ELM-BA: an extreme learning machine whose hidden weights are found by the bat algorithm."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.model_selection import GroupShuffleSplit

from anc_lightning.models.bat_search import bat_search
from anc_lightning.models.estimator import Estimator, Values, targets_and_weights
from anc_lightning.models.readout import as_probabilities, least_squares, with_bias


@dataclass(eq=False, repr=False)
class ELMBA(Estimator):
    """A bat is scored on the `held_out` share of the training groups, after a fit to the others."""

    hidden: int = 20
    bats: int = 20
    iterations: int = 20
    max_frequency: float = 2.0
    loudness: float = 1.6
    decay: float = 0.9
    held_out: float = 0.25
    random_state: int | None = None

    def fit(
        self,
        X: Values,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        self.classes_, targets, weights = targets_and_weights(y, sample_weight)
        splitter = GroupShuffleSplit(1, test_size=self.held_out, random_state=self.random_state)
        fitted, scored = next(splitter.split(X, y, range(len(X)) if groups is None else groups))
        shape = (X.shape[1] + 1, self.hidden)

        def cost(positions: Values) -> Values:
            hidden = _hidden_layer(X, positions.reshape(-1, *shape))
            output = least_squares(hidden[:, fitted], targets[fitted], weights[fitted])
            return np.square(hidden[:, scored] @ output - targets[scored]).sum(2) @ weights[scored]

        search = (self.bats, self.iterations, self.max_frequency, self.loudness, self.decay)
        rng = np.random.default_rng(self.random_state)
        self.hidden_weights_ = bat_search(cost, shape[0] * shape[1], rng, *search).reshape(shape)
        hidden = _hidden_layer(X, self.hidden_weights_)
        self.output_weights_ = least_squares(hidden, targets, weights)
        return self

    def predict_proba(self, X: Values) -> Values:
        return as_probabilities(_hidden_layer(X, self.hidden_weights_) @ self.output_weights_)


def _hidden_layer(features: Values, weights: Values) -> Values:
    return with_bias(expit(with_bias(features) @ weights))
