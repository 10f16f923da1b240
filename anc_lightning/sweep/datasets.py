"""Load the dataset that settings describe, and audit it."""

import json
from functools import lru_cache, partial
from typing import Any

from anc_lightning.auditing.audit import audit
from anc_lightning.base.caching import load_or_make
from anc_lightning.base.files import digest, user_path, write_json
from anc_lightning.base.source import layers_digest
from anc_lightning.data.dataset import Dataset, Files, Phantom, load_dataset
from anc_lightning.data.layouts.download import fetch_ucsd
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.sweep.dataset_settings import class_renames
from anc_lightning.sweep.features import forget_features
from anc_lightning.sweep.settings import Settings

# The fits of a sweep share their dataset. Only one is held, since it may fill much of the memory.
_load_once = lru_cache(maxsize=1)(load_dataset)


def dataset_for(settings: Settings) -> Dataset:
    dataset, cache = settings.dataset, settings.cache_folder
    crop = as_crop(dataset.crop)
    return _load_once(_source(settings), settings.protocol.size, crop, dataset.positive, cache)


def audit_for(settings: Settings) -> dict[str, Any]:
    """It takes seconds, so it is cached with the slices."""
    dataset = dataset_for(settings)
    tables = [table.to_csv() for table in (dataset.catalogue, dataset.choices)]
    pixels = [settings.protocol.size, as_crop(settings.dataset.crop)]
    code = layers_digest("data", "models", "evaluation", "auditing")
    path = settings.cache_folder / f"{digest([tables, dataset.notes, pixels, code])}.json"
    return load_or_make(
        path, lambda file: json.loads(file.read_bytes()), partial(audit, dataset), write_json
    )


def forget_dataset() -> None:
    """Free the pixels, and let a later sweep in this process see files that have changed."""
    _load_once.cache_clear()
    forget_features()


def _source(settings: Settings) -> Files | Phantom:
    dataset = settings.dataset
    if dataset.layout == "phantom":
        return Phantom(dataset.patients, dataset.slices, dataset.seed)
    if not dataset.path:
        return Files("ucsd", fetch_ucsd(settings.cache_folder, str(dataset.server)))
    return Files(
        dataset.layout,
        user_path(dataset.path),
        user_path(dataset.table) if dataset.table else None,
        tuple((role, heading) for role, heading in vars(dataset.columns).items() if heading),
        dataset.series or None,
        None if dataset.slices == "all" else dataset.slices,
        dataset.patient_pattern or None,
        class_renames(dataset),
    )
