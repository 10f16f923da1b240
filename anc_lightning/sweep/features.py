"""Compute an estimator's features once, whichever fit or process needs them.

Ours are cached. A user's function may read anything, so each command calls it anew.
"""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
from hydra.utils import instantiate
from numpy.typing import NDArray

from anc_lightning.base.caching import load_or_make
from anc_lightning.base.errors import UserError, blaming
from anc_lightning.base.files import digest
from anc_lightning.data.dataset import Dataset
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.study.labels import Record
from anc_lightning.sweep.identity import REVISION, code_digest
from anc_lightning.sweep.settings import Settings

Features = NDArray[np.float64]

# What this command has had of users' functions, by their inputs.
_computed: dict[str, Features] = {}


def features_for(settings: Settings, dataset: Dataset) -> Features:
    """A row for each slice. A user's are the very values that the method's id names."""
    if not (wanted := settings.model.findings.values.get("digest")):
        return _cached(settings, dataset)

    def compute() -> Features:
        if _digest(features := _of_this_command(settings, dataset)) != wanted:
            raise UserError(
                f"the features of {settings.model.label} changed during the sweep. Run it again, "
                "with a cache=FOLDER that every job can read."
            )
        return features

    return load_or_make(_values_file(settings, wanted), np.load, compute, np.save)


def digest_features(settings: Settings, dataset: Dataset) -> str:
    """Compute a user's features, and leave them under their digest for the fits and workers."""
    features = _of_this_command(settings, dataset)
    name = _digest(features)
    load_or_make(_values_file(settings, name), np.load, lambda: features, np.save)
    return name


def forget_features() -> None:
    _computed.clear()


def _of_this_command(settings: Settings, dataset: Dataset) -> Features:
    model = settings.model
    if model.cache_features:
        return _cached(settings, dataset)
    if (key := _inputs(settings, dataset)) not in _computed:
        _computed[key] = _compute(model.features, dataset)
    return _computed[key]


def _cached(settings: Settings, dataset: Dataset) -> Features:
    path = settings.cache_folder / f"{_inputs(settings, dataset)}.npy"
    return load_or_make(path, np.load, partial(_compute, settings.model.features, dataset), np.save)


def _inputs(settings: Settings, dataset: Dataset) -> str:
    config = settings.model.features
    pixels = [dataset.id, settings.protocol.size, as_crop(settings.dataset.crop), REVISION]
    return digest([pixels, config, code_digest(config)])


def _values_file(settings: Settings, name: str) -> Path:
    return settings.cache_folder / f"{name}.npy"


def _digest(features: Features) -> str:
    return digest([features.shape, hashlib.sha256(features.tobytes()).hexdigest()])


def _compute(config: Record, dataset: Dataset) -> Features:
    with blaming("model.features"):
        function = instantiate(config, _partial_=True, _convert_="all")
        features = np.asarray(function(dataset), np.float64)
        if features.ndim != 2 or len(features) != len(dataset.pixels):
            raise ValueError(f"its shape is {features.shape}, not a row for each slice")
    return features
