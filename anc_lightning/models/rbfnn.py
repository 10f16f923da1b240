"""RBFNN: Gaussian units on centres from k-means, and an output layer by least squares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel

from anc_lightning.models.estimator import Estimator, Values, targets_and_weights
from anc_lightning.models.readout import as_probabilities, least_squares, with_bias


@dataclass(eq=False, repr=False)
class RBFNN(Estimator):
    """The units' SD is `spread` times the mean distance between their centres."""

    centres: int = 20
    spread: float = 1.0
    random_state: int | None = None

    def fit(self, X: Values, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.classes_, targets, weights = targets_and_weights(y, sample_weight)
        count = min(self.centres, len(np.unique(X, axis=0)))
        clusters = KMeans(count, n_init=3, random_state=self.random_state)
        self.centres_ = clusters.fit(X, sample_weight=weights).cluster_centers_
        self.sd_ = self.spread * (float(pdist(self.centres_).mean()) if count > 1 else 1.0)
        self.output_weights_ = least_squares(self._hidden_layer(X), targets, weights)
        return self

    def predict_proba(self, X: Values) -> Values:
        return as_probabilities(self._hidden_layer(X) @ self.output_weights_)

    def _hidden_layer(self, features: Values) -> Values:
        return with_bias(rbf_kernel(features, self.centres_, gamma=0.5 / self.sd_**2))
