"""Morphology on boolean masks, through OpenCV, which is several times as fast as SciPy at it."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Field = NDArray[Any]


class Piece(NamedTuple):
    """A connected part of a mask."""

    mask: Mask
    area: int
    x: float
    y: float


def pieces(mask: Mask, least: float = 1, most: int = 16) -> list[Piece]:
    """The `most` largest parts with at least `least` pixels, the largest first."""
    if area(mask) < max(least, 1):
        return []
    left, top, width, height = box(mask)
    window = np.s_[top : top + height, left : left + width]
    _, labels, stats, centres = cv2.connectedComponentsWithStats(
        _bytes(mask[window]), connectivity=4
    )
    areas = stats[:, cv2.CC_STAT_AREA]
    found = []
    for number in (1 + np.argsort(-areas[1:], kind="stable")[:most]).tolist():
        if areas[number] >= least:
            part = np.zeros_like(mask)
            part[window] = labels == number
            found.append(Piece(part, int(areas[number]), *(centres[number] + (left, top))))
    return found


def union(parts: list[Piece], like: Field) -> Mask:
    whole = np.zeros(like.shape, bool)
    for part in parts:
        whole |= part.mask
    return whole


def joined_to(seeds: Mask, mask: Mask) -> Mask:
    """The parts of a mask that hold a seed."""
    canvas, waiting = mask.astype(np.uint8), np.flatnonzero(seeds & mask)
    while waiting.size:
        row, column = divmod(int(waiting[0]), mask.shape[1])
        cv2.floodFill(canvas, None, (column, row), 2)
        waiting = waiting[canvas.take(waiting) == 1]
    return canvas == 2


def dilated(mask: Mask, radius: float) -> Mask:
    return cv2.dilate(_bytes(mask), _disc(round(radius))).view(bool)


def eroded(mask: Mask, radius: float) -> Mask:
    """Beyond the frame counts as part of the mask."""
    return cv2.erode(_bytes(mask), _disc(round(radius))).view(bool)


def opened(mask: Mask, radius: float) -> Mask:
    return dilated(eroded(mask, radius), radius)


def closed(mask: Mask, radius: float) -> Mask:
    """The margin keeps a mask that is near the frame from sticking to it."""
    margin = round(radius) + 1
    whole = _padded(mask, margin)
    if radius < 8:
        whole = eroded(dilated(whole, radius), radius)
    else:  # distances cost the same at any radius
        whole = _distance(_distance(~whole) <= radius) > radius
    return whole[margin:-margin, margin:-margin]


def filled(mask: Mask) -> Mask:
    canvas = np.zeros(mask.shape, np.uint8)
    return cv2.drawContours(canvas, _outlines(mask), -1, 1, cv2.FILLED).view(bool)


def hull(mask: Mask) -> Mask:
    canvas = np.zeros(mask.shape, np.uint8)
    if outlines := _outlines(mask):
        cv2.fillConvexPoly(canvas, cv2.convexHull(np.concatenate(outlines)), 1)
    return canvas.view(bool)


def depth(mask: Mask) -> Field:
    """The distance from each pixel to the nearest one outside the mask or the frame."""
    return _distance(_padded(mask, 1))[1:-1, 1:-1]


def corners(mask: Mask) -> NDArray[np.complex128]:
    """The corners of the convex hull as x + iy, clockwise on the screen."""
    return cv2.convexHull(np.concatenate(_outlines(mask)))[:, 0] @ np.array([1, 1j])


def polygon(points: NDArray[np.complex128], like: Field) -> Mask:
    whole = np.stack([points.real, points.imag], axis=1).round().astype(np.int32)
    return cv2.fillPoly(np.zeros(like.shape, np.uint8), [whole], 1).view(bool)


def mean_nearby(values: Field, side: int) -> Field:
    return cv2.blur(values.astype(np.float32), (side, side))


def rim(mask: Mask) -> Mask:
    """A mask's outermost pixels, also along the frame."""
    return mask & ~eroded(_padded(mask, 1), 1)[1:-1, 1:-1]


def box(mask: Mask) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    left, top, width, height = cv2.boundingRect(_bytes(mask))
    return left, top, width, height


def area(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _outlines(mask: Mask) -> list[Field]:
    return list(cv2.findContours(_bytes(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def _distance(mask: Mask) -> Field:
    return cv2.distanceTransform(_bytes(mask), cv2.DIST_L2, 3)


def _padded(mask: Mask, margin: int) -> Mask:
    sides = margin, margin, margin, margin
    return cv2.copyMakeBorder(_bytes(mask), *sides, cv2.BORDER_CONSTANT).view(bool)


def _bytes(mask: Mask) -> NDArray[np.uint8]:
    return np.ascontiguousarray(mask).view(np.uint8)


@cache
def _disc(radius: int) -> NDArray[np.uint8]:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x**2 + y**2 <= radius * (radius + 0.5)).astype(np.uint8)
