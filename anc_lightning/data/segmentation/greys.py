"""What a picture's greys mean, whatever its window."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from anc_lightning.data.segmentation import shapes
from anc_lightning.data.segmentation.shapes import Field, Mask

_FAT = 0.8  # the least density that fat is given
_SAME = 3  # greys that JPEG may make of one


class Scaled(NamedTuple):
    density: Field  # from air at 0 to soft tissue at 1
    is_doubtful: bool  # tissue is not one grey: the picture was equalised, or is no CT


def scaled(grey: Field) -> Scaled | None:
    """The slice as densities, or None if it is blank."""
    blank = _blank(grey)
    smooth = cv2.medianBlur(grey, 3)
    sample = smooth[_oval(*grey.shape, 0.9) & ~blank][::3]
    if not sample.size:
        return None
    split, _ = cv2.threshold(sample, 0, 255, cv2.THRESH_OTSU)
    dark, bright = sample[sample <= split], sample[sample > split]
    if not dark.size or not bright.size:
        return None
    air, tissue = float(np.percentile(dark, 5)), float(np.median(bright))
    contrast, is_doubtful = tissue - air, False
    if _is_mediastinal(smooth, air, contrast):
        contrast *= 0.12  # all that is not black is tissue, even dark fat
        grey = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))  # or its streaks
    else:
        is_doubtful = not _are_two_levels(dark, bright, contrast)
        # Equalising darkens fat, which must stay well above the limit of aerated lung.
        contrast = min(contrast, (float(np.percentile(bright, 15)) - air) / _FAT)
    density = np.where(blank, 0, (grey.astype(np.float32) - air) / contrast)
    return Scaled(cv2.GaussianBlur(density.clip(max=1.3), (3, 3), 0.6), is_doubtful)


def _are_two_levels(dark: Field, bright: Field, contrast: float) -> bool:
    """Tissue is one even grey. Of noise, two levels explain 0.64, and the spread is 0.32."""
    spread = np.ptp(np.percentile(bright, [25, 75])) / contrast
    within = dark.size * dark.var() + bright.size * bright.var()
    explained = 1 - within / (dark.size + bright.size) / np.concatenate([dark, bright]).var()
    return bool(spread < (0.35 if explained > 0.74 else 0.18))


def _is_mediastinal(grey: Field, air: float, contrast: float) -> bool:
    """Bone is far brighter than tissue, and lungs are one black or the fat is nearly so."""
    if contrast > 0.8 * (int(grey.max()) - air):
        return False
    # Air in front of a small body is one black in any window, so it has no say.
    middle = grey[
        _oval(*grey.shape, 0.6) & shapes.hull(shapes.opened(grey > air + 0.5 * contrast, 2))
    ]
    dark = middle[middle < air + 0.3 * contrast]
    if dark.size and np.mean(dark <= air + _SAME) > 0.55:
        return True
    body = shapes.filled(shapes.opened(grey > air + 0.1 * contrast, 2))
    under_skin = grey[shapes.eroded(body, 2) & ~shapes.eroded(body, 5)]
    is_clipped = np.mean(abs(grey[~body] - air) <= 1) > 0.7 if body.mean() < 0.85 else False
    return bool(is_clipped and under_skin.size and np.median(under_skin) < air + 0.55 * contrast)


def already_masked(grey: Field) -> Mask | None:
    """The lungs of a picture in which all else is black, or None for any other picture."""
    shown = shapes.opened(grey > 3 * _SAME, 1)
    total = shapes.area(shown)
    left, _, width, _ = shapes.box(shown)
    if not 0.03 < total / grey.size < 0.9 or width < 9:
        return None

    def ninths(mask: Mask) -> list[int]:
        return [shapes.area(strip) for strip in np.array_split(mask[:, left : left + width], 9, 1)]

    # A chest is solid down the middle and hollow at the sides. This is the reverse.
    solid, hollow = ninths(shown), ninths(shapes.filled(shown) & ~shown)
    if sum(hollow[:3] + hollow[6:]) > 0.05 * total:
        return None
    is_pair = min(solid[3:6]) < 0.6 * min(max(solid[:3]), max(solid[6:]))
    fill = total / shapes.area(shapes.hull(shown))
    if not (is_pair or fill < 0.55 or (fill < 0.93 and _is_one_lung(grey, shown))):
        return None
    parts = [part for part in shapes.pieces(shown, 0.003 * grey.size) if not _is_bed(part.mask)]
    lungs = shapes.closed(shapes.union(parts, grey), 2)
    return lungs if _has_vessels(grey[shapes.eroded(lungs, 2)]) else None


def _is_one_lung(grey: Field, shown: Mask) -> bool:
    """It fills the frame, and is an even grey dotted with vessels."""
    _, _, width, height = shapes.box(shown)
    if width * height < 0.94 * grey.size:
        return False
    low, middle, high = np.percentile(grey[shown], [10, 50, 80])
    is_even = bool(low > 0.55 * middle and high < 1.5 * middle)
    return is_even and len(shapes.pieces(grey > 1.3 * middle, 4, 20)) == 20


def _is_bed(part: Mask) -> bool:
    """Such masks often take in the air above the bed, which lies across the bottom."""
    _, top, width, _ = shapes.box(part)
    return top > 0.65 * part.shape[0] and width > 0.6 * part.shape[1]


def _has_vessels(values: Field) -> bool:
    """Mostly one dark grey, with a bright few."""
    if not values.size:
        return False
    low, middle, high = np.percentile(values, [5, 50, 99.5])
    return bool(middle < 0.75 * high and high - middle > 1.5 * (middle - low))


def _blank(grey: Field) -> Mask:
    """A page's white margins, and the even corners around a round field of view."""
    blank = np.zeros(grey.shape, bool)
    for lines, marks in ((grey, blank), (grey.T, blank.T)):
        white = (lines > 240).mean(axis=1) > 0.97
        for step in (1, -1):
            marks[::step][: white[::step].argmin()] = True
    counts = np.bincount(grey[~_oval(*grey.shape, 1.03)])
    if np.convolve(counts, np.ones(2 * _SAME + 1)).max() > 0.9 * counts.sum():
        blank |= ~_oval(*grey.shape, 0.985)
    return blank


@lru_cache(32)
def _oval(height: int, width: int, radius: float) -> Mask:
    return np.hypot(np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)) < radius
