"""Pairs of rows that belong together, and the sets that they join up."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_CHUNK = 128

Links = tuple[NDArray[np.intp], NDArray[np.intp]]


def merge(sets: NDArray[np.intp], links: Links) -> NDArray[np.intp]:
    """Each row's set, a number below the count of rows, once linked rows' sets are united."""
    left, right = sets[links[0]], sets[links[1]]
    if (left == right).all():
        return sets
    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(len(sets),) * 2)
    return connected_components(graph, directed=False)[1][sets]


def same_value(column: pd.Series) -> Links:
    """Link each row to the first that has its value. An empty value is unknown, not shared."""
    rows = np.flatnonzero(column != "")
    codes = pd.factorize(column)[0]
    return rows, np.unique(codes, return_index=True)[1][codes[rows]]


def confirmed(
    sets: NDArray[np.intp],
    candidates: Links,
    test: Callable[[NDArray[np.intp]], NDArray[np.intp]],
    patience: int,
) -> NDArray[np.intp]:
    """The sets, united by those candidates, best first, that pass a dear `test` of their places.

    It gives 0 for a pass, or else how much of its `patience` the first row loses. No link within a
    set is tested. So the work grows with the rows, however many of them are alike.
    """
    left, right = candidates
    waiting, lost = np.arange(len(left)), np.zeros(len(sets), int)
    while True:
        apart = sets[left[waiting]] != sets[right[waiting]]
        waiting = waiting[apart & (lost[left[waiting]] < patience)]
        if len(waiting) == 0:
            return sets
        firsts = np.unique(left[waiting], return_index=True)[1]
        places, waiting = waiting[firsts], np.delete(waiting, firsts)
        chunks = np.split(places, range(_CHUNK, len(places), _CHUNK))
        losses = np.concatenate([test(chunk) for chunk in chunks])
        lost[left[places]] += losses
        passed = places[losses == 0]
        sets = merge(sets, (left[passed], right[passed]))
