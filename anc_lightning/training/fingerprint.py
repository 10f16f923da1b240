"""Notice that a user's feature function has changed, through whatever files it reads."""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.data.decoding import METADATA
from anc_lightning.data.preprocessing import Crop, preprocess

FeatureFunction = Callable[[Any], Any]


def features_of(
    function: FeatureFunction, pixels: NDArray[np.uint8], facts: Sequence[Mapping[str, object]] = ()
) -> NDArray[np.float64]:
    """The function gets as much of a dataset as new slices have."""
    catalogue = pd.DataFrame(facts or [{}] * len(pixels), columns=METADATA, dtype=str).fillna("")
    batch = SimpleNamespace(pixels=pixels, catalogue=catalogue)
    return np.asarray(function(batch), np.float64)


def fingerprint(function: FeatureFunction, size: int) -> list[float]:
    """The norm and some sums of its features of three fixed slices. Empty if it needs others."""
    rng = np.random.RandomState(0)  # whose numbers, unlike a Generator's, never change
    pixels = np.stack([preprocess(own, size, Crop(), "") for own in rng.rand(3, 16, 16)])
    try:
        values = np.nan_to_num(features_of(function, pixels)).ravel()
    except Exception:  # the user's own code may raise anything
        return []
    return [float(np.linalg.norm(values)), *(rng.randn(4, len(values)) @ values).tolist()]


def are_alike(first: Sequence[float], second: Sequence[float]) -> bool:
    """To within what another processor or library would change."""
    return len(first) == len(second) > 0 and np.allclose(first, second, 0, 1e-3 * first[0])
