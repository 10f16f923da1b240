"""Find each row's nearest others, without comparing all pairs of a large set."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.vectors import Vectors

_CELL = 2560  # the most rows that are ever compared all against all
_PASSES = 5

Rows = NDArray[np.intp]


class Neighbours(NamedTuple):
    """For each row, other rows and the distances to them, nearest first."""

    rows: Rows
    distances: Vectors


def nearest(
    distances: Callable[[Rows], Vectors], places: Vectors, count: int, cost: int = 1
) -> Neighbours:
    """`distances` gives the matrix between some rows, whose values must be positive.

    A set too large for one cell is cut up in several ways, by its `places`: whole-number vectors
    that are close when the rows are. A pair is missed if every pass parts it. Cells are then
    `cost` times smaller, for distances that are dear.
    """
    passes, most = (_PASSES, _CELL // cost) if len(places) > _CELL else (1, _CELL)
    everything = np.arange(len(places))
    rng = np.random.default_rng(0)
    best = np.full((len(places), count), np.iinfo(np.int64).max)
    for _ in range(passes):
        for cell in _cells(places, everything, most, rng):
            matrix = distances(cell)
            np.fill_diagonal(matrix, np.inf)
            # Positive floats sort as their bits do. With the row in the low bits there are no ties.
            keys = matrix.view(np.int32).astype(np.int64)
            keys <<= 32
            keys |= cell
            keys.partition(count - 1)
            found = np.sort(np.hstack([best[cell], keys[:, :count]]))
            found[:, 1:][found[:, 1:] == found[:, :-1]] = np.iinfo(np.int64).max
            best[cell] = np.sort(found)[:, :count]
    return Neighbours(best & 0xFFFFFFFF, (best >> 32).astype(np.int32).view(np.float32))


def _cells(places: Vectors, rows: Rows, most: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Halve the rows along the line between two of them, again and again: a projection tree."""
    if len(rows) <= most:
        yield rows
        return
    start, end = places[rng.choice(rows, 2, replace=False)]
    order = np.argsort(places[rows] @ (end - start), kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from _cells(places, half, most, rng)
