"""Pairs of rows that belong together, and the sets that they join up."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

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
