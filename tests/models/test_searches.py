import numpy as np
import pytest

from anc_lightning.models.bat_search import bat_search
from anc_lightning.models.biogeography import Segment, biogeography_search

OPTIMUM = np.array([0.3, -0.6, 0.1, 0.8])


def sphere(positions):
    return np.square(positions - OPTIMUM).sum(1)


def rastrigin(positions):
    """Hundreds of local minima, 0.25 apart."""
    x = 4 * (positions - OPTIMUM)
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(1)


@pytest.mark.parametrize("seed", range(3))
def test_bats_find_a_known_optimum_and_are_scored_together(seed):
    shapes = []

    def cost(positions):
        shapes.append(positions.shape)
        return sphere(positions)

    found = bat_search(cost, 4, np.random.default_rng(seed), bats=20, iterations=100)
    assert found == pytest.approx(OPTIMUM, abs=0.05)
    assert shapes == [(20, 4)] * 101


def test_bats_stay_within_their_bounds():
    found = bat_search(lambda x: -x.sum(1), 3, np.random.default_rng(0), 20, 100)
    assert found.tolist() == [1, 1, 1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cost", [sphere, rastrigin])
def test_biogeography_finds_a_known_optimum(cost, seed):
    rng = np.random.default_rng(seed)
    found = biogeography_search(cost, [Segment(4, -1, 1, 0.1)], rng, 60, 300, elites=2)
    assert found == pytest.approx(OPTIMUM, abs=0.01)


def test_each_segment_keeps_its_range_and_the_best_is_never_lost():
    segments = [Segment(2, -1, 1, 0.2), Segment(1, 0.5, 3, 0.2), Segment(1, -2, -1, 0.2)]
    seen = []

    def cost(habitats):
        seen.extend(sphere(habitats))
        return sphere(habitats)

    found = biogeography_search(cost, segments, np.random.default_rng(0), 30, 200, elites=1)
    assert found == pytest.approx([0.3, -0.6, 0.5, -1], abs=0.01)
    assert sphere(found[None])[0] == min(seen)
