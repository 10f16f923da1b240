"""Compute an estimator's features once for each dataset, whichever fit or process needs them."""

from functools import partial

import numpy as np
from hydra.utils import instantiate
from numpy.typing import NDArray

from anc_lightning.base.caching import load_or_make
from anc_lightning.base.errors import blaming
from anc_lightning.base.files import digest
from anc_lightning.data.dataset import Dataset
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.study.labels import Record
from anc_lightning.sweep.identity import REVISION, code_digest
from anc_lightning.sweep.settings import Settings


def features_for(settings: Settings, dataset: Dataset) -> NDArray[np.float64]:
    """A row for each slice."""
    config = settings.model.features
    pixels = [dataset.id, settings.protocol.size, as_crop(settings.dataset.crop), REVISION]
    path = settings.cache_folder / f"{digest([pixels, config, code_digest(config)])}.npy"
    return load_or_make(path, np.load, partial(_compute, config, dataset), np.save)


def _compute(config: Record, dataset: Dataset) -> NDArray[np.float64]:
    with blaming("model.features"):
        function = instantiate(config, _partial_=True, _convert_="all")
        features = np.asarray(function(dataset), np.float64)
        if features.ndim != 2 or len(features) != len(dataset.pixels):
            raise ValueError(f"its shape is {features.shape}, not a row for each slice")
    return features
