"""WE-BBO: one hidden layer, whose weights and biases come from biogeography-based optimisation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from anc_lightning.models.biogeography import Segment, biogeography_search
from anc_lightning.models.estimator import Estimator, Values, targets_and_weights

Fast = NDArray[np.float32]  # halves the time of a search


@dataclass(eq=False, repr=False)
class WEBBO(Estimator):
    """A solution holds both layers' weights, then their biases, each within `limit` of 0."""

    hidden: int = 6
    habitats: int = 30
    generations: int = 400
    elites: int = 2
    mutation: float = 0.05
    limit: float = 3.0
    random_state: int | None = None

    def fit(self, X: Values, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.classes_, targets, weights = targets_and_weights(y, sample_weight)
        features, weighted = np.ascontiguousarray(X.T, np.float32), (targets.T * weights).ravel()

        def cross_entropy(solutions: Values) -> Values:
            logits = self._logits(features, solutions)
            normalisers = np.log(np.exp(logits).sum(1))
            return normalisers @ weights - logits.reshape(len(logits), -1) @ weighted

        rng = np.random.default_rng(self.random_state)
        search = (self.habitats, self.generations, self.elites)
        self.solution_ = biogeography_search(cross_entropy, self._segments(X), rng, *search)
        return self

    def predict_proba(self, X: Values) -> Values:
        logits = self._logits(X.T.astype(np.float32), self.solution_[None])
        return softmax(logits[0].T, axis=1)

    def _segments(self, X: Values) -> list[Segment]:
        classes = len(self.classes_)
        sizes = (self.hidden * (X.shape[1] + classes), self.hidden + classes)
        return [Segment(size, -self.limit, self.limit, self.mutation) for size in sizes]

    def _logits(self, features: Fast, solutions: Values) -> Values:
        """(solutions, classes, slices), from features (inputs, slices) or one such a solution."""
        count, classes = len(solutions), len(self.classes_)
        ends = np.cumsum([self.hidden * features.shape[-2], classes * self.hidden, self.hidden])
        first, second, first_bias, second_bias = np.split(solutions.astype(np.float32), ends, 1)
        hidden = first.reshape(count, self.hidden, -1) @ features
        hidden += first_bias[:, :, None]
        # tanh(x / 2) is the logistic sigmoid, centred, and far quicker.
        logits = second.reshape(count, classes, -1) @ np.tanh(hidden / 2) / 2
        return (logits + second_bias[:, :, None]).astype(np.float64)
