"""Features that ought to say nothing of the disease. If they do, the data has a shortcut."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from anc_lightning.data.dataset import METADATA, Dataset

Values = NDArray[np.float64]

_MEASUREMENTS = ["width", "height", "thickness", "spacing"]
_BORDER_SIDE = 32


def metadata(dataset: Dataset, fields: Sequence[str] = tuple(METADATA)) -> Values:
    """Sizes as numbers, and a column for each value of the rest. No pixel is looked at."""
    table = dataset.catalogue[list(fields)]
    numbers = table.filter(_MEASUREMENTS).apply(pd.to_numeric, errors="coerce").fillna(-1)
    if {"width", "height"} <= set(fields):
        numbers["aspect"] = numbers.width / numbers.height
    names = [pd.get_dummies(table[field]) for field in fields if field not in _MEASUREMENTS]
    return np.hstack([numbers, *names]).astype(np.float64)


def histogram(dataset: Dataset, bins: int = 32) -> Values:
    """How common each grey level is, wherever it lies."""
    counts = np.array([np.bincount(image.ravel(), minlength=256) for image in dataset.pixels])
    return np.add.reduceat(counts, np.arange(bins) * 256 // bins, axis=1) / dataset.pixels[0].size


def border(dataset: Dataset, width: float = 0.0625) -> Values:
    """The outer `width` of each side, where there should be air, bed and skin but no lung."""
    side, depth = _BORDER_SIDE, max(1, round(width * _BORDER_SIDE))
    frame = np.ones((side, side), bool)
    frame[depth:-depth, depth:-depth] = False
    small = (
        Image.fromarray(image).resize((side, side), Image.Resampling.BOX)
        for image in dataset.pixels
    )
    return np.array([np.asarray(image)[frame] for image in small], np.float64)
