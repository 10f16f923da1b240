"""Simon's biogeography-based optimisation, which changes and scores all its habitats at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_FIRST_STEP, _LAST_STEP = 0.15, 0.01  # of a mutation, as shares of its segment's range


class Segment(NamedTuple):
    """A stretch of a solution's variables, with their range and each one's chance to mutate."""

    size: int
    low: float
    high: float
    mutation: float


def biogeography_search(
    cost: Callable[[Values], Values],
    segments: Sequence[Segment],
    rng: np.random.Generator,
    habitats: int,
    generations: int,
    elites: int,
) -> Values:
    """The best solution found. `cost` scores each row of (habitats, variables)."""
    if not 0 <= elites < habitats:
        raise ValueError("there must be more habitats than elites")
    low, high, mutation = np.repeat(np.array(segments)[:, 1:], [s.size for s in segments], 0).T
    population = rng.uniform(low, high, (habitats, len(low)))
    costs = cost(population)
    # By rank: the better a habitat, the more it gives and the less it takes.
    emigration = np.arange(habitats, 0, -1) / (habitats + 1)
    immigration, shape = 1 - emigration[:, None], (habitats - elites, len(low))
    for step in np.geomspace(_FIRST_STEP, _LAST_STEP, generations):
        ranking = costs.argsort(kind="stable")
        population, costs = population[ranking], costs[ranking]
        sources = rng.choice(habitats, shape, p=emigration / emigration.sum())
        migrants = np.take_along_axis(population, sources, axis=0)
        # The elites stay as they were, in the places of the worst.
        changed = np.where(
            rng.random(shape) < immigration[: shape[0]], migrants, population[: shape[0]]
        )
        changed += (rng.random(shape) < mutation) * rng.standard_normal(shape) * step * (high - low)
        population[elites:] = changed.clip(low, high)
        costs[elites:] = cost(population[elites:])
    return population[costs.argmin()]
