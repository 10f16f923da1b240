"""Compute an estimator's features once for each dataset, whichever fit or process needs them."""

from contextlib import suppress

import numpy as np
from hydra.utils import instantiate
from numpy.typing import NDArray

from anc_lightning.base.errors import blaming
from anc_lightning.base.files import digest, replacing
from anc_lightning.data.dataset import Dataset
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.sweep.identity import REVISION, code_digest
from anc_lightning.sweep.settings import Settings


def features_for(settings: Settings, dataset: Dataset) -> NDArray[np.float64]:
    """A row for each slice."""
    config = settings.model.features
    pixels = [dataset.id, settings.protocol.size, as_crop(settings.dataset.crop), REVISION]
    path = settings.cache_folder / f"{digest([pixels, config, code_digest(config)])}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    with blaming("model.features"):
        function = instantiate(config, _partial_=True, _convert_="all")
        features = np.asarray(function(dataset), np.float64)
        if features.ndim != 2 or len(features) != len(dataset.pixels):
            raise ValueError(f"its shape is {features.shape}, not a row for each slice")
    with suppress(OSError), replacing(path) as temporary:  # the cache only saves time
        np.save(temporary, features)
    return features
