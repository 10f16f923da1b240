"""Find the slices that are identical, or whose thumbnails are almost so."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.data.blanks import find_shown
from anc_lightning.data.links import Links, same_value
from anc_lightning.data.similarity import THUMBNAIL_SIZE, part
from anc_lightning.data.vectors import LENGTH, Vectors, directions, pooled

# Two thumbnails must correlate as they are, and also without the dataset's mean image. Otherwise a
# margin that all slices share would make them all alike. docs/groups.md has the evidence.
_PLAIN_CORRELATION, _RESIDUAL_CORRELATION = 0.985, 0.95
_BLOCK = 2048  # thumbnails are compared a block at a time, never as one all-pairs matrix
_POOL = 4


def identical(catalogue: pd.DataFrame, signatures: NDArray[np.uint8]) -> Links:
    """Link the slices that have the same pixels, except constant ones, which any scan may have."""
    return same_value(catalogue.digest.where(part(signatures, "coherence") > 0, ""))


def near_duplicates(signatures: NDArray[np.uint8]) -> Iterator[Links]:
    """Every such pair, a block at a time. A cheap upper bound rules out most of the others."""
    shown = find_shown(signatures)
    if len(shown) < 2:
        return
    plain = directions(part(signatures, "thumbnail")[shown])
    mean = plain.mean(axis=0).astype(np.float32)
    blocks = np.split(np.arange(len(plain)), range(_BLOCK, len(plain), _BLOCK))
    bounds = [(block, _bounding(directions(plain[block] - mean))) for block in blocks]
    for (left, left_bound), (right, right_bound) in combinations_with_replacement(bounds, 2):
        # The slack is far over any rounding, which therefore cannot change the result.
        possible = left_bound @ right_bound.T >= (_RESIDUAL_CORRELATION - 0.001) * LENGTH**2
        if left is right:
            possible = np.triu(possible, 1)
        first, second = left[possible.any(axis=1)], right[possible.any(axis=0)]
        alike = _correlate(plain[first], plain[second], _PLAIN_CORRELATION)
        residuals = directions(plain[first] - mean), directions(plain[second] - mean)
        alike &= _correlate(*residuals, _RESIDUAL_CORRELATION) & (first[:, None] < second)
        rows, columns = np.nonzero(alike)
        yield shown[first[rows]], shown[second[columns]]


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
