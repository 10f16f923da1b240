"""Find the sets of slices that must never lie on both sides of a fold."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

# Two thumbnails must correlate as they are, and also without the dataset's mean image. Otherwise a
# margin that all slices share would make them all alike. docs/data.md has the evidence.
_PLAIN_CORRELATION, _RESIDUAL_CORRELATION = 0.985, 0.95
_BLOCK = 2048  # thumbnails are compared a block at a time, never as one all-pairs matrix

Links = tuple[NDArray[np.intp], NDArray[np.intp]]


def find_groups(catalogue: pd.DataFrame, thumbnails: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Number the groups that a shared patient, a shared file or a near-duplicate ties together."""
    groups = np.arange(len(catalogue))
    for column in ("patient", "path", "digest"):
        groups = _merge(groups, _same_value(catalogue[column]))
    for links in _near_duplicates(thumbnails):
        groups = _merge(groups, links)
    return pd.factorize(groups)[0].astype(np.int64)


def _merge(groups: NDArray[np.intp], links: Links) -> NDArray[np.intp]:
    left, right = groups[links[0]], groups[links[1]]
    if (left == right).all():
        return groups
    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(len(groups),) * 2)
    merged: NDArray[np.intp] = connected_components(graph, directed=False)[1][groups]
    return merged


def _same_value(column: pd.Series) -> Links:
    """Link each row to the first that has its value. An empty value is unknown, not shared."""
    rows = np.flatnonzero(column != "")
    _, first, inverse = np.unique(
        column.to_numpy(str)[rows], return_index=True, return_inverse=True
    )
    return rows, rows[first[inverse]]


def _near_duplicates(thumbnails: NDArray[np.uint8]) -> Iterator[Links]:
    plain = thumbnails.reshape(len(thumbnails), -1).astype(np.float32)
    plain -= plain.mean(axis=1, keepdims=True)
    plain /= np.sqrt(np.einsum("ij,ij->i", plain, plain)).clip(min=1e-6)[:, None]
    # Residuals' products follow from the plain ones, which spares a second copy of the thumbnails.
    mean = plain.mean(axis=0, dtype=np.float64).astype(np.float32)
    shared = plain @ mean - mean @ mean / 2
    lengths = np.sqrt((1 - 2 * shared).clip(min=0))
    for top in range(0, len(plain), _BLOCK):
        for left in range(top, len(plain), _BLOCK):
            correlation = plain[top : top + _BLOCK] @ plain[left : left + _BLOCK].T
            rows, columns = np.nonzero(correlation >= _PLAIN_CORRELATION)
            first, second = top + rows, left + columns
            residual = correlation[rows, columns] - shared[first] - shared[second]
            alike = residual >= _RESIDUAL_CORRELATION * lengths[first] * lengths[second]
            yield first[alike], second[alike]
