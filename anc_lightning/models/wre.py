"""WRE: WE-BBO's network on Rényi entropies, whose order is a third segment of the search."""

from dataclasses import dataclass

import numpy as np

from anc_lightning.models.biogeography import Segment
from anc_lightning.models.estimator import Values
from anc_lightning.models.wavelets import RENYI_ORDERS
from anc_lightning.models.we_bbo import WEBBO, Fast


@dataclass(eq=False, repr=False)
class WRE(WEBBO):
    """Takes `renyi_entropies`, and interpolates between their orders rather than recompute them."""

    order_mutation: float = 0.2

    @property
    def order_(self) -> float:
        return float(self.solution_[-1])

    def _segments(self, X: Values) -> list[Segment]:
        subbands, rest = divmod(X.shape[1], len(RENYI_ORDERS))
        if rest:
            raise ValueError("WRE needs the features of wavelets.renyi_entropies")
        order = Segment(1, RENYI_ORDERS[0], RENYI_ORDERS[-1], self.order_mutation)
        return [*super()._segments(X[:, :subbands]), order]

    def _logits(self, features: Fast, solutions: Values) -> Values:
        by_order = features.reshape(len(RENYI_ORDERS), -1, features.shape[-1])
        position = np.interp(solutions[:, -1], RENYI_ORDERS, range(len(RENYI_ORDERS)))
        below = position.astype(np.intp).clip(max=len(RENYI_ORDERS) - 2)
        share = (position - below).astype(np.float32)[:, None, None]
        entropies = (1 - share) * by_order[below] + share * by_order[below + 1]
        return super()._logits(entropies, solutions[:, :-1])
