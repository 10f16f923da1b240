"""Score a heatmap against a lesion mask, beside two maps that know nothing of the slice."""

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.preprocessing import Crop, put_back

EXPLAINERS = ("gradcam", "random", "centre")
MEASURES = ("pointing", "energy", "iou")

_HOT = 0.5  # of a map's peak: the region whose IoU is taken
_SIDE, _RANDOM_SIDE = 63, 16
_AXIS = np.linspace(-1, 1, _SIDE, dtype=np.float32)
_CENTRE = np.exp(-2 * (_AXIS[:, None] ** 2 + _AXIS**2))  # its SD is a quarter of the side


def localisation(heat: NDArray[np.float32], lesions: NDArray[np.bool_]) -> list[float]:
    """`MEASURES` for a map and a mask of one size. A map without heat scores 0."""
    if not (peak := heat.max()):
        return [0.0] * len(MEASURES)
    hot = heat >= _HOT * peak
    return [
        float(lesions[heat == peak].mean()),  # on a plateau, the chance that a point of it hits
        float(heat[lesions].sum() / heat.sum()),
        float(np.count_nonzero(hot & lesions) / np.count_nonzero(hot | lesions)),
    ]


def score_explainers(
    heat: NDArray[np.float32], lesions: NDArray[np.bool_], crop: Crop, digest: str
) -> NDArray[np.float64]:
    """(`EXPLAINERS`, `MEASURES`) for the heatmap of a preprocessed slice, and its raw mask.

    The slice's `digest` seeds its random map, so that every method meets the same control.
    """
    random = np.random.default_rng(int(digest, 16)).random((_RANDOM_SIDE,) * 2, np.float32)
    random = random.repeat(4, 0).repeat(4, 1)  # blurred less, or its peaks would favour the edge
    maps = (put_back(own, lesions.shape, crop) for own in (heat, random, _CENTRE))
    return np.array([localisation(own, lesions) for own in maps])
