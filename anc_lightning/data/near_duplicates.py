"""Find the slices that are identical, or whose thumbnails are almost so."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.data.blanks import find_shown
from anc_lightning.data.links import Links, same_value
from anc_lightning.data.neighbours import Rows, nearest
from anc_lightning.data.similarity import THUMBNAIL_SIZE, part
from anc_lightning.data.vectors import LENGTH, Vectors, directions, pooled, squared_distances

# Two thumbnails must correlate as they are, and also without the dataset's mean image. Otherwise a
# margin that all slices share would make them all alike. docs/groups.md has the evidence.
_PLAIN_CORRELATION, _RESIDUAL_CORRELATION = 0.985, 0.95
_BLOCK = 2048  # thumbnails are compared a block at a time, never as one all-pairs matrix
_POOL = 4
_CLOSEST, _CHUNK = 16, 128


def identical(catalogue: pd.DataFrame, signatures: NDArray[np.uint8]) -> Links:
    """Link the slices that have the same pixels, except constant ones, which any scan may have."""
    return same_value(catalogue.digest.where(part(signatures, "coherence") > 0, ""))


def near_duplicates(
    signatures: NDArray[np.uint8], sets: NDArray[np.intp] | None = None
) -> Iterator[Links]:
    """Every such pair, a block at a time, though those within one of the `sets` may be left out.

    A cheap upper bound rules out most of the other pairs.
    """
    shown = find_shown(signatures)
    if len(shown) < 2:
        return
    plain, mean = _directions(signatures, shown)
    blocks = np.split(np.arange(len(plain)), range(_BLOCK, len(plain), _BLOCK))
    bounds = [(block, _bounding(directions(plain[block] - mean))) for block in blocks]
    for (left, left_bound), (right, right_bound) in combinations_with_replacement(bounds, 2):
        # The slack is far over any rounding, which therefore cannot change the result.
        possible = left_bound @ right_bound.T >= (_RESIDUAL_CORRELATION - 0.001) * LENGTH**2
        if sets is not None:
            possible &= sets[shown[left], None] != sets[shown[right]]
        if left is right:
            possible = np.triu(possible, 1)
        first, second = left[possible.any(axis=1)], right[possible.any(axis=0)]
        alike = _correlate(plain[first], plain[second], _PLAIN_CORRELATION)
        residuals = directions(plain[first] - mean), directions(plain[second] - mean)
        alike &= _correlate(*residuals, _RESIDUAL_CORRELATION) & (first[:, None] < second)
        rows, columns = np.nonzero(alike)
        yield shown[first[rows]], shown[second[columns]]


def closest_near_duplicates(signatures: NDArray[np.uint8], rows: Rows, origins: Rows) -> Links:
    """For each of `rows`, a few of them that have another origin, nearest first.

    Thin slices have hundreds of near-duplicates each, and a copy is among the nearest.
    """
    if len(set(origins[rows])) < 2:
        return rows[:0], rows[:0]
    shown = find_shown(signatures)
    plain, mean = _directions(signatures, shown)
    plain = plain[np.searchsorted(shown, rows)]

    def distances(cell: Rows) -> Vectors:
        matrix = squared_distances(plain[cell].astype(np.float32)) + 1
        matrix[origins[rows[cell], None] == origins[rows[cell]]] = np.inf
        return matrix

    places = pooled(plain.reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE), _POOL) // _POOL
    others, _ = nearest(distances, places.reshape(len(rows), -1), min(_CLOSEST, len(rows) - 1), 4)
    residuals = np.empty_like(plain)
    blocks = np.split(np.arange(len(rows)), range(_CHUNK, len(rows), _CHUNK))
    for block in blocks:
        residuals[block] = directions(plain[block] - mean)
    alike = origins[rows, None] != origins[rows[others]]
    for vectors, least in [(plain, _PLAIN_CORRELATION), (residuals, _RESIDUAL_CORRELATION)]:
        for block in blocks:
            products = np.vecdot(vectors[block, None], vectors[others[block]], dtype=np.float32)
            alike[block] &= products >= least * LENGTH**2
    return rows[np.nonzero(alike)[0]], rows[others[alike]]


def _directions(signatures: NDArray[np.uint8], shown: Rows) -> tuple[NDArray[np.int16], Vectors]:
    """Of each thumbnail, and their mean."""
    plain = directions(part(signatures, "thumbnail")[shown])
    return plain, plain.mean(axis=0).astype(np.float32)


def _correlate(
    left: NDArray[np.int16], right: NDArray[np.int16], least: float
) -> NDArray[np.bool_]:
    return left.astype(np.float32) @ right.astype(np.float32).T >= least * LENGTH**2


def _bounding(vectors: NDArray[np.int16]) -> Vectors:
    """Short vectors whose products are never less: a coarse image, and the length of the rest."""
    thumbnails = vectors.reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    coarse = pooled(thumbnails, _POOL).reshape(len(vectors), -1) / _POOL
    rest = np.square(vectors, dtype=np.float32).sum(axis=1) - np.square(coarse).sum(axis=1)
    return np.column_stack([coarse, np.sqrt(rest.clip(min=0))])


def sources(catalogue: pd.DataFrame) -> NDArray[np.intp]:
    """Number the scans and files. The slices of one are no copies, however alike they are."""
    scan = catalogue.get("scan", catalogue.path)
    return pd.factorize(scan.where(scan != "", catalogue.path))[0]
