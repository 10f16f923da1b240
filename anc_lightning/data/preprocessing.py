"""The paper's preprocessing (section 2): grey, stretch, crop, resize."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anc_lightning.base.errors import UserError


class Crop(NamedTuple):
    """Pixels to cut from each side."""

    top: int = 0
    left: int = 0
    bottom: int = 0
    right: int = 0

    def window(self, shape: Sequence[int]) -> tuple[slice, slice]:
        """The rows and columns that are kept."""
        return slice(self.top, shape[0] - self.bottom), slice(self.left, shape[1] - self.right)


class CropError(UserError):
    """The crop leaves nothing of an image."""


def as_crop(crop: int | Sequence[int]) -> Crop:
    sides = list(crop) if isinstance(crop, Sequence | np.ndarray) else [crop] * 4
    if len(sides) != 4 or not all(isinstance(side, Integral) and int(side) >= 0 for side in sides):
        raise UserError(
            f"dataset.crop={crop} must be one whole number of pixels, 0 or more, "
            "or four: [top,left,bottom,right]."
        )
    return Crop(*map(int, sides))


def preprocess(
    image: NDArray[Any], size: int | None, crop: Crop, name: object
) -> NDArray[np.uint8]:
    """Stretch a grey image to 0..255, crop it and resize it. It is rounded once, at the end."""
    height, width = image.shape
    if crop.top + crop.bottom >= height or crop.left + crop.right >= width:
        raise CropError(
            f"dataset.crop={list(crop)} leaves nothing of {name}, which is {width} pixels wide "
            f"and {height} high. Use a smaller crop."
        )
    low, high = float(image.min()), float(image.max())
    # Resizing is linear, so it can precede the stretch and leave it fewer pixels.
    stretched = (cropped(image, size, crop).astype(np.float64) - low) * 255 / (high - low or np.inf)
    return stretched.round().clip(0, 255).astype(np.uint8)


def cropped(image: NDArray[Any], size: int | None, crop: Crop) -> NDArray[np.float32]:
    """Only the crop and the resize, which apply to a mask too."""
    kept = image[crop.window(image.shape)].astype(np.float32)
    return kept if size is None else _resized(kept, (size, size))


def put_back(values: NDArray[np.float32], shape: Sequence[int], crop: Crop) -> NDArray[np.float32]:
    """Undo `cropped` for a map of a preprocessed slice. What was cropped off gets 0."""
    whole = np.zeros(shape, np.float32)
    kept = whole[crop.window(shape)]
    kept[:] = _resized(values, kept.shape)
    return whole


def _resized(values: NDArray[np.float32], shape: Sequence[int]) -> NDArray[np.float32]:
    picture = Image.fromarray(values)
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
