"""Choose a scan's slices: evenly spread over the lungs, from its pixels alone."""

from bisect import bisect_left
from functools import cache

import numpy as np
from PIL import Image

from anc_lightning.data.readers.headers import FrameReader, RawSlice

NO_LUNGS = "no lungs were found"

_SIDE = 96  # lungs are measured on a thumbnail
_PROBES = 24  # slices measured before the ends of the lungs are searched for
_TISSUE, _AIR = -400, -950  # Hounsfield units; aerated lung lies between them
_LEAST_PEAK, _SHARE_OF_PEAK = 0.02, 0.1


def choose_slices(read: FrameReader, total: int, count: int) -> tuple[list[int], str]:
    """Up to `count` of a scan's slices, and how they were chosen."""
    if total <= count:
        return list(range(total)), "every slice"
    lungs = find_lungs(read, total)
    span = lungs or range(total)
    count = min(count, len(span))
    # The middles of equal stretches, so that one slice is the middle one.
    chosen = [span[(2 * step + 1) * len(span) // (2 * count)] for step in range(count)]
    where = f"the lungs, slices {span[0]} to {span[-1]}" if lungs else f"all, as {NO_LUNGS}"
    return chosen, f"{count} of {total} slices, spread over {where}"


def find_lungs(read: FrameReader, total: int) -> range | None:
    """The unbroken run of slices with at least a tenth of the largest area of lung."""
    area = cache(lambda number: lung_area(read(number)))
    probes = np.unique(np.linspace(0, total - 1, _PROBES).round().astype(int)).tolist()
    peak = max(probes, key=area)
    if area(peak) < _LEAST_PEAK:
        return None

    def outside(number: int) -> bool:
        return area(number) < _SHARE_OF_PEAK * area(peak)

    below = max((probe for probe in probes if probe < peak and outside(probe)), default=None)
    above = min((probe for probe in probes if probe > peak and outside(probe)), default=None)
    first, end = 0, total
    if below is not None:
        first = peak + 1 - bisect_left(range(peak, below, -1), True, key=outside)
    if above is not None:
        end = peak + bisect_left(range(peak, above), True, key=outside)
    return range(first, end)


def lung_area(image: RawSlice) -> float:
    """The share of a slice that is air within the body."""
    from scipy import ndimage

    if not image.hounsfield:
        return 0.0
    values = np.asarray(Image.fromarray(image.pixels).resize((_SIDE, _SIDE), Image.Resampling.BOX))
    parts, count = ndimage.label(values > _TISSUE)
    if not count:
        return 0.0
    body = parts == np.bincount(parts.ravel())[1:].argmax() + 1  # without the bed
    # Where the field of view cuts the lungs, the body lies on two sides of them but not all round.
    flanked = np.zeros_like(body)
    for axis in (0, 1):
        before = body.cumsum(axis)
        flanked |= (before > 0) & (before < body.sum(axis, keepdims=True))
    within = ndimage.binary_fill_holes(body) | (flanked & (values > _AIR))
    # Opening removes the blurred edge of the skin, and small pockets of gas.
    return float(ndimage.binary_opening(within & (values <= _TISSUE)).mean())
