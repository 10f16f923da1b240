"""Lay one picture over another, and measure how well their detail then agrees.

A pose is a 3 x 3 matrix that takes a point (x, y, 1) of one picture to the other. Each picture runs
from -1 to 1 both ways, whatever its shape.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Images = NDArray[np.float32]
Poses = NDArray[np.float32]

_REACH = 0.84  # only the inner circle is compared: turning a picture fills its corners
_FAINT = 2.0  # grey levels: detail under this is noise


class Fit(NamedTuple):
    poses: Poses
    correlations: NDArray[np.float32]  # of the detail


def warp(images: NDArray[Any], poses: Poses, side: int) -> tuple[Images, NDArray[np.bool_]]:
    """Each image at the points where its pose takes a grid, and which of them are compared."""
    count, size = images.shape[:2]
    grid = points(side)
    places = poses[:, :2] @ grid
    inside = np.square(places).sum(axis=1).clip(min=np.square(grid[:2]).sum(axis=0)) < _REACH**2
    places = (places * (size / 2) + (size - 1) / 2).clip(0, size - 1.001)
    corners = np.floor(places)
    across, down = (places - corners).swapaxes(0, 1)
    at = (corners[:, 1] * size + corners[:, 0]).astype(np.intp)
    at += size**2 * np.arange(count)[:, None]
    # Four times as quick as SciPy's map_coordinates.
    flat = images.astype(np.float32).ravel()
    a, b, c, d = (flat[offset:].take(at) for offset in (0, 1, size, size + 1))
    top, bottom = a + across * (b - a), c + across * (d - c)
    return (top + down * (bottom - top)).reshape(count, side, side), inside


def align(fixed: NDArray[np.uint8], moving: NDArray[np.uint8], poses: Poses, steps: int) -> Fit:
    """Improve the poses from `fixed` into `moving`, by Lucas and Kanade's method."""
    count, size = fixed.shape[:2]
    target = _detail(fixed.astype(np.float32))
    slopes = np.array(np.gradient(target, 2 / size, axis=(2, 1))).reshape(2, count, 1, -1)
    # How the detail changes with each number of a pose.
    effects = (slopes.swapaxes(0, 1) * points(size)).reshape(count, 6, -1)
    target = target.reshape(count, -1)
    for step in range(steps + 1):
        warped, inside = warp(moving, poses, size)
        seen, wanted = _detail(warped).reshape(count, -1) * inside, target * inside
        if step == 0:
            gram = (effects * inside[:, None]) @ effects.swapaxes(1, 2)
            inverse = np.linalg.inv(gram + np.eye(6, dtype=np.float32))
        if step < steps:
            change = (inverse @ (effects @ (wanted - seen)[..., None])).reshape(count, 2, 3)
            poses = poses + poses[:, :, :2] @ change
    energies = np.sqrt(np.vecdot(seen, seen) * np.vecdot(wanted, wanted))
    return Fit(poses, np.vecdot(seen, wanted) / energies.clip(min=1))


def intricacy(images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """How much of each image's detail is spots and corners, which an outline alone lacks."""
    down, across = np.array(np.gradient(_detail(images.astype(np.float32)), axis=(1, 2)))
    # The determinant of the structure tensor is 0 along an edge.
    a, b, c = (_blur(product, 1.5) for product in (down**2, across**2, down * across))
    inside = np.square(points(images.shape[1])[:2]).sum(axis=0) < _REACH**2
    return (a * b - c**2).reshape(len(images), -1)[:, inside].mean(axis=1)


@cache
def points(size: int) -> NDArray[np.float32]:
    """The x, y and 1 of every pixel's centre."""
    y, x = (2 * np.indices((size, size)).reshape(2, -1) + 1) / size - 1
    return np.array([x, y, np.ones_like(x)], np.float32)


def _detail(images: Images) -> Images:
    """Fine structure at even contrast, so that vessels count as much as the outline."""
    fine = _blur(images, 0.8) - _blur(images, 1.6)
    return fine / np.sqrt(_blur(np.square(fine), 2) + _FAINT**2)


def _blur(images: Images, sigma: float) -> Images:
    matrix = _gaussian(images.shape[1], sigma)
    return matrix.T @ images @ matrix


@cache
def _gaussian(size: int, sigma: float) -> NDArray[np.float32]:
    """On such small images, two products with a matrix are far quicker than a filter."""
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma)
