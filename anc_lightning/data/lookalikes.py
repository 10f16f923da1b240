"""Score the pairs of slices that look as if they came from one patient. No label is used."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array

from anc_lightning.data.blanks import find_shown
from anc_lightning.data.neighbours import Rows, nearest
from anc_lightning.data.similarity import part
from anc_lightning.data.vectors import Vectors, directions, pooled, squared_distances

_LINKS = 20  # the most look-alikes of one slice
_STRANGER_SHARE, _STRANGER_RANK = 0.03, 100
_LAYOUT_LIMIT = 0.6  # of the usual distance
_FLOOR = 0.003  # of the usual distance, so that a perfect match in one respect cannot decide alone
_SIZE_STEPS = 200  # to a unit of log(width): sizes are compared in steps of 0.5%


def comparable(catalogue: pd.DataFrame, signatures: NDArray[np.uint8]) -> Rows:
    """One row of each picture that is not blank, ordered by content so that no name can matter."""
    shown = find_shown(signatures)
    return shown[np.unique(catalogue.digest.to_numpy(str)[shown], return_index=True)[1]]


def likeness(catalogue: pd.DataFrame, signatures: NDArray[np.uint8], rows: Rows) -> coo_array:
    """A symmetric matrix over `rows`: how many times nearer two are than a stranger is, less one.

    A slice's stranger is a neighbour of set rank. That yardstick follows the crowd around the
    slice, so the slices of one scanner are not alike merely for differing from another's.
    """
    small = pooled(part(signatures, "thumbnail"), 2)[rows]
    rim = np.pad(np.zeros(np.subtract(small.shape[1:], 4), bool), 2, constant_values=True)
    layout, border = (directions(pixels).astype(np.float32) for pixels in (small, small[:, rim]))
    tone = part(signatures, "tone")[rows].astype(np.float32)
    sides = catalogue[["width", "height"]].iloc[rows].to_numpy(float)
    size = (_SIZE_STEPS * np.log(sides / sides.min(axis=0))).round().astype(np.float32)

    views = [(view, _FLOOR * _usual(view) + 1) for view in (layout, border, tone)]
    views.append((size, (_SIZE_STEPS / 100) ** 2))  # sizes within 1% are as good as equal
    links = min(_LINKS, len(rows) // 4)
    rank = max(links, min(int(_STRANGER_SHARE * len(rows)), _STRANGER_RANK))
    places = np.hstack([layout / 2, 4 * tone]).round()  # of about equal length
    others, distances = nearest(partial(_distances, views), places, rank)
    weights = distances[:, -1:] / distances[:, :links] - 1

    # Among unrelated pictures some still happen to be nearest, but their layouts do not agree.
    limit = _LAYOUT_LIMIT * _usual(layout)
    for link in range(links):
        weights[np.square(layout - layout[others[:, link]]).sum(axis=1) > limit, link] = 0
    pairs = np.arange(len(rows)).repeat(links), others[:, :links].ravel()
    one_way = coo_array((weights.ravel(), pairs), shape=(len(rows),) * 2)
    return ((one_way + one_way.T) / 2).tocoo()


def _usual(view: Vectors) -> float:
    """The mean squared distance between two slices."""
    squares = np.square(view).sum(dtype=float) / len(view)
    return float(2 * (squares - np.square(view.mean(axis=0, dtype=float)).sum()))


def _distances(views: list[tuple[Vectors, float]], rows: Rows) -> Vectors:
    """A product, in which no view's unit matters, and one that never varies has no say."""
    layout, border, tone, size = (squared_distances(view[rows]) + floor for view, floor in views)
    return np.sqrt(np.sqrt(layout * border * size) * tone)
