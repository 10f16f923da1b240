"""The steps that find lungs, in order."""

import cv2
import numpy as np

from anc_lightning.data.segmentation import air, greys, outline
from anc_lightning.data.segmentation.shapes import Field, Mask

_SIDE = 256  # the longer side at which lungs are found; radii in pixels are for this size
_LEAST_SIDE = 16


def find(grey: Field) -> Mask:
    """The lungs of a uint8 picture of any size."""
    height, width = grey.shape
    scale = _SIDE / max(height, width)
    if min(height, width) * min(scale, 1) >= _LEAST_SIDE:
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        small = cv2.resize(grey, (round(width * scale), round(height * scale)), interpolation=how)
        if (lungs := _lungs(small, blur=1 + max(1, scale))) is not None:
            soft = cv2.GaussianBlur(lungs * np.uint8(255), (3, 3), 0)
            return cv2.resize(soft, (width, height)) > 127
    return np.zeros(grey.shape, bool)


def _lungs(grey: Field, blur: float) -> Mask | None:
    if (masked := greys.already_masked(grey)) is not None:
        return masked
    if (scaled := greys.scaled(grey)) is None or (body := air.find_body(scaled.density)) is None:
        return None
    density = scaled.density
    density[air.airways(density, body)] = 1
    aerated = air.aerated_lung(density, body)
    if aerated is None or (scaled.is_doubtful and not air.is_a_pair(aerated, body)):
        return None
    return outline.whole_lungs(density, body, aerated, blur)
