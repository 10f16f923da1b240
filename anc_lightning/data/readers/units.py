"""Tell from air and soft tissue whether values are CT, and how far from Hounsfield units."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# What writers add to be rid of negative values. Under 0, an intercept was applied twice.
_OFFSETS = (0, 1024, 1000, 2048, 2000, 3024, 3000, 4096, 8192, 32768, 33792, -1024, -1000)
_WRAPPED = 2**16 - 2**12  # from here up, unsigned values may be negative ones
_AIR, _MUSCLE = -1000, 45
_SIDE = 96  # a slice is judged from about so many rows and columns


class Units(NamedTuple):
    offset: int = 0
    wrapped: bool = False  # signed values were saved as unsigned

    def to_hounsfield(self, values: NDArray[Any]) -> NDArray[np.float64]:
        values = np.asarray(values, np.float64)
        if self.wrapped:
            values = np.where(values >= _WRAPPED, values - 2**16, values)
        return values - self.offset if self.offset else values


def find_units(slices: Sequence[NDArray[Any]], is_ct: bool = False) -> Units | None:
    """None unless the slices look like CT. Those of a file that `is_ct` need show no air."""
    levels = np.concatenate([_levels(image) for image in slices])
    levels = levels[np.isfinite(levels)]
    if len(np.unique(levels)) < 3:  # a mask, or too small to judge
        return None
    wrapped = bool(_WRAPPED <= levels.max() < 2**16)
    levels = np.sort(Units(0, wrapped).to_hounsfield(levels))
    fitting = [offset for offset in _OFFSETS if _fits(levels - offset, offset, needs_air=True)]
    if is_ct and not fitting:
        fitting = [offset for offset in _OFFSETS if _fits(levels - offset, offset, offset < 0)]
    if not fitting:
        return None
    return Units(0 if 0 in fitting else _nearest(levels, fitting), wrapped)


def find_picture_units(pixels: NDArray[Any]) -> Units | None:
    """Stricter, since each picture is judged alone and a set must not be windowed in part."""
    from scipy import ndimage

    if not (units := find_units([pixels])):
        return None
    sample = units.to_hounsfield(_sample(pixels))
    if np.median(np.diff(np.unique(sample))) >= 2:  # a windowed picture, stretched from 8 bits
        return None
    # Of masked lungs only the diseased look like CT, so their window would give them away.
    solid = ndimage.binary_erosion(sample > -300, iterations=2).mean()
    return None if (sample == sample.min()).mean() > 0.4 and solid < 0.04 else units


def _sample(image: NDArray[Any]) -> NDArray[Any]:
    step = max(min(image.shape) // _SIDE, 1)
    return image[::step, ::step]


def _levels(image: NDArray[Any]) -> NDArray[np.float64]:
    """Medians of nine pixels, which a sharp kernel's noise does not spread."""
    sample = _sample(image)
    rows, columns = (side // 3 for side in sample.shape)
    blocks = sample[: rows * 3, : columns * 3].reshape(rows, 3, columns, 3).swapaxes(1, 2)
    return np.sort(blocks.reshape(-1, 9))[:, 4].astype(np.float64)


def _fits(levels: NDArray[np.float64], offset: int, needs_air: bool) -> bool:
    """Air or lung, and a body that is mostly soft tissue, with nothing but padding under air."""
    padding = int(levels.searchsorted(levels[0], "right"))
    edges = [-1100, -700, -500, -170, 130, 2000]
    impossible, air, body, fat, soft, bone = levels.searchsorted(edges)
    if offset < 0:  # or padding around air would pass for air around a body
        impossible = max(impossible, padding)
    few = 0.02 * len(levels)
    return bool(
        impossible - padding < few
        and (air - impossible >= few or not needs_air)
        and soft - fat >= max(2 * few, 0.35 * (len(levels) - body), 2 * (fat - body))
        and body - air < max(air - impossible, soft - fat)
        and len(levels) - bone < 0.2 * (soft - fat)
    )


def _nearest(levels: NDArray[np.float64], offsets: Sequence[int]) -> int:
    """Offsets such as 1024 and 1000 both fit. The first is the commoner, and wins a close call."""
    levels = levels - offsets[0]
    air = levels[(levels > max(levels[0], _AIR - 70)) & (levels < _AIR + 50)]
    muscle = levels[(levels > -10) & (levels < 110)]
    # Muscle varies with the patient and with contrast, so it counts only where no air is seen.
    if len(air) >= 0.02 * len(levels):
        error = float(np.quantile(air, 0.25)) - _AIR  # the rest may be lung or the bed
    elif _AIR - 20 < levels[0] < _AIR + 50 or not len(muscle):
        error = 0.0
    else:
        error = float(np.median(muscle)) - _MUSCLE
    return min(offsets, key=lambda o: abs(o - offsets[0] - error) + 3 * (o != offsets[0]))
