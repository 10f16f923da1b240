"""Load the dataset that settings describe."""

from functools import lru_cache

from anc_lightning.base.files import user_path
from anc_lightning.data.dataset import Dataset, Files, Phantom, load_dataset
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.sweep.settings import Settings

# The fits of a sweep share their dataset. Only one is held, since it may fill much of the memory.
_load_once = lru_cache(maxsize=1)(load_dataset)


def dataset_for(settings: Settings) -> Dataset:
    dataset = settings.dataset
    source = (
        Files(dataset.layout, user_path(dataset.path))
        if dataset.path
        else Phantom(dataset.patients, dataset.slices, dataset.seed)
    )
    crop = as_crop(dataset.crop)
    return _load_once(source, settings.protocol.size, crop, dataset.positive, settings.cache_folder)


def forget_dataset() -> None:
    """Free the pixels, and let a later sweep in this process see files that have changed."""
    _load_once.cache_clear()
