"""Sum up what training slices look like, and measure how far a new slice is from that."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Values = NDArray[np.float64]

_SIDE, _CELLS, _GREYS, _GAPS = 32, 6, 8, (1, 2, 4, 8, 16)
_RIDGE = 0.03**2  # so that what never varies in training does not count infinitely
_SAMPLE, _PARTS, _QUANTILE = 1000, 5, 0.99


class Typical(NamedTuple):
    """A Gaussian over `looks`. It holds no slice, so it can go into an export."""

    mean: Values
    precision: Values

    def distance(self, values: Values) -> Values:
        centred = values - self.mean
        return np.sqrt(np.vecdot(centred @ self.precision, centred))


def looks(pixels: NDArray[np.uint8]) -> Values:
    """For each preprocessed slice: its coarse layout, its grey levels, and its texture by scale."""
    pictures = [Image.fromarray(p).resize((_SIDE, _SIDE), Image.Resampling.BOX) for p in pixels]
    layout = np.array([p.resize((_CELLS, _CELLS), Image.Resampling.BOX) for p in pictures]) / 255
    counts = np.array([p.histogram() for p in pictures]).reshape(len(pictures), _GREYS, -1).sum(2)
    small = np.array(pictures) / 255
    steps = [
        np.abs(turned[:, gap:] - turned[:, :-gap]).mean((1, 2))
        for gap in _GAPS
        for turned in (small, small.mT)
    ]
    texture = np.log(np.column_stack(steps) + 0.01) / 2
    return np.hstack([layout.reshape(len(pictures), -1), np.sqrt(counts) / _SIDE, texture])


def fit_typical(
    pixels: NDArray[np.uint8], rows: NDArray[np.intp], groups: NDArray[np.int64]
) -> Typical:
    """Scaled so that 1 in 100 slices of an unseen group lies further than 1."""
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    values = looks(pixels[rows])
    parts = np.unique(groups[rows], return_inverse=True)[1] % _PARTS
    if not parts.any():  # one group is all there is
        parts = np.arange(len(rows)) % _PARTS
    unseen = [_gaussian(values[parts != k]).distance(values[parts == k]) for k in set(parts)]
    limit = max(1.0, np.quantile(np.concatenate(unseen), _QUANTILE))
    mean, precision = _gaussian(values)
    return Typical(mean, precision / limit**2)


def _gaussian(values: Values) -> Typical:
    covariance = np.cov(values.T, bias=True) + _RIDGE * np.eye(values.shape[1])
    return Typical(values.mean(0), np.linalg.inv(covariance).astype(np.float64))
