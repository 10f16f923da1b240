"""Describe each slice by a few bytes, from which copies and look-alikes are found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.preprocessing import Crop, preprocess

THUMBNAIL_SIZE = 32


def signature(image: NDArray[Any]) -> NDArray[np.uint8]:
    """Of the whole image and of one size, so that groups do not depend on the protocol."""
    return preprocess(image, THUMBNAIL_SIZE, Crop(), "a slice")
