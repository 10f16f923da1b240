"""Vectors of whole numbers, small enough that float32 multiplies and adds them without rounding.

So their products, and the groups found from them, are the same with any BLAS and any threads.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LENGTH = 2000  # twice this, squared, is under 2**24
_CHUNK = 1024

Vectors = NDArray[np.float32]


def directions(images: NDArray[Any]) -> NDArray[np.int16]:
    """Each image, flat, centred and `LENGTH` long: a product over LENGTH**2 is a correlation."""
    result = np.empty((len(images), np.prod(images.shape[1:])), np.int16)
    for start in range(0, len(images), _CHUNK):
        chunk = images[start : start + _CHUNK].astype(np.float32).reshape(-1, result.shape[1])
        chunk -= chunk.mean(axis=1, keepdims=True)
        chunk *= LENGTH / np.linalg.norm(chunk, axis=1, keepdims=True).clip(min=1e-6)
        result[start : start + _CHUNK] = chunk.round()
    return result


def squared_distances(vectors: Vectors) -> Vectors:
    """Between every two rows."""
    squares = np.square(vectors).sum(axis=1)
    distances = vectors @ (-2 * vectors).T
    distances += squares
    distances += squares[:, None]
    return distances


def pooled(thumbnails: NDArray[Any], factor: int) -> Vectors:
    """Sums over squares of `factor` pixels a side."""
    sums = np.zeros_like(thumbnails[:, ::factor, ::factor], np.float32)
    for top, left in np.ndindex(factor, factor):
        sums += thumbnails[:, top::factor, left::factor]
    return sums
