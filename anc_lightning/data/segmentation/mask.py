"""`lung_mask`, and the slices that it takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.data.readers.radiology import LUNG_WINDOW

_AIR, _TOP = -1024, LUNG_WINDOW[1]


def lung_mask(image: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the lungs, with their lesions, in an upright axial slice of shape (H, W).

    A uint8 slice is a picture in any window. A float or signed one is in Hounsfield units.
    The mask is all false where no lungs are found.
    """
    # OpenCV is slow to import, and reading slices does not need it.
    from anc_lightning.data.segmentation.finding import find

    image = np.asarray(image)
    if image.ndim != 2 or not image.size:
        raise UserError(f"lung_mask takes one grey slice of shape (H, W), not {image.shape}.")
    if image.dtype == np.uint8:
        return find(np.ascontiguousarray(image))
    if image.dtype.kind not in "if":
        raise UserError(
            "lung_mask takes a uint8 picture, or Hounsfield units as floats or signed integers, "
            f"not {image.dtype}."
        )
    return find(_windowed(image))


def _windowed(hounsfield: NDArray[Any]) -> NDArray[np.uint8]:
    # Padding lies under air or is not a number, and becomes air.
    values = np.fmax(hounsfield.astype(np.float32), _AIR)
    # Tissue and noise alone reach below 0, so this is a picture, or has an offset.
    if 0 <= values.min() < values.max():
        raise UserError(
            f"lung_mask takes {hounsfield.dtype} as Hounsfield units, but this slice has no value "
            "below 0. Give a picture as uint8, or subtract the scan's offset."
        )
    return ((values.clip(max=_TOP) - _AIR) * (255 / (_TOP - _AIR))).astype(np.uint8)
