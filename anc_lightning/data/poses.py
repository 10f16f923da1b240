"""Guess which pictures are mirrored, turned, zoomed or shifted forms of which, and how.

The greys around a few rings are split into harmonics. Turning or mirroring leaves their strengths
alone, so those find the candidates, and their phases then give the angle. Zooms and shifts are
tried one by one: each is a window, with the rings at another size and place.
"""

from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from anc_lightning.data.neighbours import Rows, nearest
from anc_lightning.data.registration import Poses, points, warp
from anc_lightning.data.vectors import Vectors

_SIDE, _BLUR = 20, 0.05  # pictures are this coarse, to be alike between one window and the next
_RADII = np.linspace(0.2, 0.78, 6)
_HARMONICS = 9
_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
# Zooms in only: of two pictures, each looks for the other. The first window is the whole picture.
_WINDOWS = np.array(
    [
        [[zoom, 0, x], [0, zoom, y], [0, 0, 1]]
        for zoom in (1, 0.93, 0.86, 0.8, 0.73, 0.66)
        for x, y in product((0, -0.08, 0.08, -0.16, 0.16), repeat=2)
        if zoom > 0.75 or np.hypot(x, y) < 0.1
    ],
    np.float32,
)
_LENGTH = 255  # of the strengths, which fit in bytes
_CANDIDATES, _TRIED = 24, 3  # others for each picture, and windows for each of those
_CHUNK = 64


class Guesses(NamedTuple):
    """Pairs of rows, the pose that takes points of `whole` into `windowed`, and how well."""

    windowed: Rows
    whole: Rows
    poses: Poses
    correlations: NDArray[np.float32]


def guess_poses(
    thumbnails: NDArray[np.uint8], frames: Poses, sources: Rows, least: float
) -> Guesses:
    """For each of two or more thumbnails, the likeliest of other sources that correlate at `least`.

    A frame takes the rings into its thumbnail, and so says which shape counts as round there.
    """
    count = len(thumbnails)
    chunks = np.split(np.arange(count), range(_CHUNK, count, _CHUNK))
    strengths = np.empty((count, len(_WINDOWS), len(_RADII) * _HARMONICS), np.uint8)
    coarse = np.empty((count, _SIDE, _SIDE), np.uint8)
    wholes = np.empty((count, len(_RADII), _HARMONICS), np.complex64)
    for rows in chunks:
        smooth = ndimage.gaussian_filter(thumbnails[rows], 0.5, output=np.float32, axes=(1, 2))
        coarse[rows] = warp(smooth, frames[rows], _SIDE)[0].round()
        harmonics = _harmonics(coarse[rows])
        strengths[rows], wholes[rows] = _strengths(harmonics), harmonics[:, 0]
    # The mean of the windows changes less with a zoom or shift than any one does.
    places = strengths.mean(axis=1, dtype=np.float32).round()
    distances = partial(_distances, strengths, sources)
    others = nearest(distances, places, min(_CANDIDATES, count - 1), cost=2).rows

    found, inverses = [], np.linalg.inv(frames)
    for rows in chunks:
        products = strengths[others[rows], 0] @ strengths[rows].astype(np.float32).swapaxes(1, 2)
        # With the window in the low bits there are no ties.
        keys = products.astype(np.int32).reshape(-1, len(_WINDOWS)) << 8
        keys |= np.arange(len(_WINDOWS), dtype=np.int32)
        windows = np.sort(keys)[:, -_TRIED:] & 0xFF
        windowed, whole = rows.repeat(others.shape[1]), others[rows].ravel()
        harmonics = _harmonics(coarse[rows])[windowed[:, None] - rows[0], windows]
        best, turns, correlations = _turns(harmonics, wholes[whole])
        windows = np.take_along_axis(windows, best, 1).ravel()
        windowed, whole = windowed.repeat(2), whole.repeat(2)
        kept = (correlations >= least) & (sources[windowed] != sources[whole])
        poses = frames[windowed] @ _WINDOWS[windows] @ turns @ inverses[whole]
        found.append([column[kept] for column in (windowed, whole, poses, correlations)])
    return Guesses(*map(np.concatenate, zip(*found, strict=True)))


def _harmonics(coarse: NDArray[np.uint8]) -> NDArray[np.complex64]:
    """By picture, window, ring and harmonic. Brightness and contrast are taken out."""
    sums = (coarse.reshape(len(coarse), -1) - np.float32(128)) @ _weights()
    rings = sums.view(np.complex64).reshape(len(sums), len(_WINDOWS), len(_RADII), _HARMONICS)
    rings[..., 0] -= rings[..., 0].mean(axis=2, keepdims=True)
    flat = sums.reshape(len(sums), len(_WINDOWS), -1)
    flat /= np.sqrt(np.vecdot(flat, flat)).clip(min=1)[..., None]
    return rings


@cache
def _weights() -> Vectors:
    """From pixels to the real and imaginary parts of harmonics, in whole numbers."""
    angles, orders = _ANGLES[::3], np.arange(_HARMONICS)
    circles = _RADII[:, None] * np.array([np.cos(angles), np.sin(angles)])[:, None]
    # The lowest harmonics would rule, and are much the same in every chest.
    waves = (np.exp(-1j * angles[:, None] * orders) * (1 + orders) ** 0.7).view(float)
    weights = np.empty((_SIDE**2, len(_WINDOWS), len(_RADII), 2 * _HARMONICS), np.float32)
    for number, window in enumerate(_WINDOWS):
        spots = window[0, 0] * circles + window[:2, 2, None, None]
        shares = np.exp(-np.square((spots[..., None] - points(_SIDE)[0, :_SIDE]) / _BLUR) / 2)
        across, down = shares / shares.sum(axis=3, keepdims=True)
        pixels = (down[..., None] * across[:, :, None]).reshape(len(_RADII), len(angles), -1)
        weights[:, number] = (pixels.swapaxes(1, 2) @ waves).swapaxes(0, 1)
    weights *= 2**16 / abs(weights).sum(axis=0).max()  # so that no sum passes 2**24
    return weights.round().reshape(_SIDE**2, -1)


def _strengths(harmonics: NDArray[np.complex64]) -> Vectors:
    return (_LENGTH * abs(harmonics)).round().reshape(*harmonics.shape[:2], -1)


def _distances(strengths: NDArray[np.uint8], sources: Rows, rows: Rows) -> Vectors:
    """From each row's best window to each other's whole."""
    wholes = strengths[rows, 0].astype(np.float32).T
    best = np.zeros((len(rows), len(rows)), np.float32)
    for start in range(0, len(rows), _CHUNK):
        block = best[start : start + _CHUNK]
        for window in strengths[rows[start : start + _CHUNK]].astype(np.float32).swapaxes(0, 1):
            np.maximum(block, window @ wholes, out=block)
    best[sources[rows, None] == sources[rows]] = 0
    return 2 * _LENGTH**2 - best


def _turns(
    windowed: NDArray[np.complex64], whole: NDArray[np.complex64]
) -> tuple[Rows, Poses, NDArray[np.float32]]:
    """Each pair's best window and turn, and their correlation: as it is, and then mirrored.

    A chest is so near to its mirror image that only a closer look can choose.
    """
    spectra = np.einsum("nwrh,mnrh->nmwh", windowed, np.array([whole.conj(), whole]), order="C")
    waves = np.exp(-1j * _ANGLES[:, None] * np.arange(_HARMONICS)).astype(np.complex64)
    correlations = spectra.view(np.float32).reshape(-1, 2 * _HARMONICS) @ waves.view(np.float32).T
    correlations = correlations.reshape(2 * len(whole), -1)
    best, step = np.divmod(correlations.argmax(axis=1), len(_ANGLES))
    cos, sin, flip = np.cos(_ANGLES[step]), np.sin(_ANGLES[step]), np.tile([1, -1], len(whole))
    turns = np.zeros((len(step), 3, 3), np.float32)
    turns[:, :2, :2] = np.array([[cos, -sin * flip], [sin, cos * flip]]).transpose(2, 0, 1)
    turns[:, 2, 2] = 1
    return best.reshape(-1, 2), turns, correlations.max(axis=1)
