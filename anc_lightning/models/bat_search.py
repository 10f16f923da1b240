"""Yang's bat algorithm, which moves and scores all its bats at once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_PULSE_RATE, _PULSE_GROWTH = 0.5, 0.9
_WALK = 0.1  # a local walk's step, at a loudness of 1


def bat_search(
    cost: Callable[[Values], Values],
    dimensions: int,
    rng: np.random.Generator,
    bats: int,
    iterations: int,
    max_frequency: float = 2.0,
    loudness: float = 1.6,
    decay: float = 0.9,
) -> Values:
    """The best position found in [-1, 1]. `cost` scores each row of (bats, dimensions)."""
    positions = rng.uniform(-1, 1, (bats, dimensions))
    velocities, costs = np.zeros_like(positions), cost(positions)
    loudnesses, pulse_rates = np.full(bats, float(loudness)), np.zeros(bats)
    best, lowest = positions[costs.argmin()].copy(), costs.min()
    for iteration in range(1, iterations + 1):
        velocities += (best - positions) * rng.uniform(0, max_frequency, (bats, 1))
        walks = best + _WALK * loudnesses.mean() * rng.standard_normal(positions.shape)
        flies = rng.random(bats) < pulse_rates
        trials = np.where(flies[:, None], positions + velocities, walks).clip(-1, 1)
        trial_costs = cost(trials)

        moves = (trial_costs <= costs) & (rng.random(bats) < loudnesses)
        positions[moves], costs[moves] = trials[moves], trial_costs[moves]
        loudnesses[moves] *= decay
        pulse_rates[moves] = _PULSE_RATE * (1 - np.exp(-_PULSE_GROWTH * iteration))
        if trial_costs.min() < lowest:
            best, lowest = trials[trial_costs.argmin()], trial_costs.min()
    return best
