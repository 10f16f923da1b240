"""Describe each slice by a few bytes, from which copies, look-alikes and blanks are found."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

THUMBNAIL_SIZE = 32
_WORKING_SIZE = 128
_GRAIN_SIZE, _GRAIN_LIMIT = 24, 4
_GREYS, _ROUGHNESSES = 16, 8

Grey = NDArray[np.float32]  # from 0 to 255

_PARTS = np.dtype(
    [
        ("thumbnail", np.uint8, (THUMBNAIL_SIZE, THUMBNAIL_SIZE)),
        ("grain", np.uint8, (_GRAIN_SIZE, _GRAIN_SIZE)),
        ("tone", np.uint8, (_GREYS * _ROUGHNESSES,)),
        ("coherence", np.uint8),
        ("miniature", np.uint8, (_WORKING_SIZE // 2, _WORKING_SIZE // 2)),
    ]
)


def signature(image: NDArray[Any]) -> NDArray[np.uint8]:
    """Of the whole image and of one size, so that groups do not depend on the protocol."""
    low, high = float(image.min()), float(image.max())
    stretched = np.subtract(image, low, dtype=np.float32)
    stretched *= 255 / (high - low or np.inf)
    working = _resize(stretched, _WORKING_SIZE)
    thumbnail = _resize(working, THUMBNAIL_SIZE).round()
    miniature = _resize(working, _WORKING_SIZE // 2)
    if min(image.shape) < 2 * _WORKING_SIZE:  # single pixels would not survive JPEG
        working = miniature
    values = thumbnail, _grain(working), _tone(stretched), _coherence(working, min(image.shape))
    return np.array([(*values, miniature.round())], _PARTS).view(np.uint8)


def part(signatures: NDArray[np.uint8], name: str) -> NDArray[np.uint8]:
    """Each slice's thumbnail, grain, tone, coherence or miniature."""
    return np.ascontiguousarray(signatures).view(_PARTS)[name][:, 0]


def _resize(image: Grey, size: int) -> Grey:
    """On the way to the working size, plain means of blocks are quicker and smooth enough."""
    gap = 1.0 if size == _WORKING_SIZE else None
    picture = Image.fromarray(image)
    return np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=gap))


def _grain(working: Grey) -> NDArray[Any]:
    """A sample of the finest detail, clipped so that vessels count as much as the outline."""
    detail = working - ndimage.uniform_filter(working, 3)
    at = np.linspace(1, len(working) - 2, _GRAIN_SIZE).astype(int)
    clipped = detail[np.ix_(at, at)].clip(-_GRAIN_LIMIT, _GRAIN_LIMIT)
    return ((clipped / _GRAIN_LIMIT + 1) * 127).round()


def _tone(image: Grey) -> NDArray[Any]:
    """A joint histogram of grey and roughness, which window, kernel and dose all mark.

    Pixels are sampled, since resizing would smooth their noise away.
    """
    if min(image.shape) < 3:
        image = np.pad(image, 1, "edge")
    down, across = (max(1, side // _WORKING_SIZE) for side in image.shape)
    centre, *around = (
        image[top : top - 2 or None : down, left : left - 2 or None : across].copy()
        for top, left in [(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)]
    )
    grey = (centre * (_GREYS / 256)).astype(np.int32)
    roughness = np.frexp(sum(around) - 4 * centre)[1].clip(0, _ROUGHNESSES - 1)
    counts = np.bincount((grey * _ROUGHNESSES + roughness).ravel(), minlength=_GREYS * _ROUGHNESSES)
    # Between square roots, plain distance is Hellinger's, in which no one bin dominates.
    return (255 * np.sqrt(counts / centre.size)).round()


def _coherence(working: Grey, side: int) -> int:
    """The correlation, in percent, of points a short way apart: high for anatomy, low for noise.

    Only a constant slice gets 0. Corners are left out: the edge of their padding is not anatomy.
    """
    size = len(working)
    two_pixels = math.ceil(2 * size / side)  # any nearer, and enlarging would make noise coherent
    gap = min(max(size // 32, two_pixels), size // 4)
    squares = np.linspace(-1, 1, size) ** 2
    inside = squares[:, None] + squares < 0.9
    values = working.round().astype(np.int32)
    both = inside[gap:] & inside[:-gap]
    steps = [(turned[gap:] - turned[:-gap])[both] for turned in (values, values.T)]
    variance = values[inside].var()
    return max(1, round(100 - 50 * np.square(steps).mean() / variance)) if variance else 0
