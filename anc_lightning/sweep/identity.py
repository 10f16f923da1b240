"""Say which method a setting is: everything that can change its result, and nothing else."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path

import hydra
from hydra.utils import get_object
from omegaconf import OmegaConf

from anc_lightning.base.errors import blaming
from anc_lightning.base.files import digest
from anc_lightning.base.source import source_digest
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.study.labels import Record, differences, flatten
from anc_lightning.sweep.settings import Settings, read_settings

# Raise this whenever a change to preprocessing, augmentation or training changes a result.
REVISION = 1


def method_settings(settings: Settings) -> Record:
    """The unablated method. Paths, logging, hardware and the number of runs are left out."""
    protocol = settings.protocol
    recipe = _recipe(settings)
    training = {"epochs": protocol.epochs, "batch_size": protocol.batch_size}
    return {
        **recipe,
        **(training if settings.model.network else {}),
        "size": protocol.size,
        "validation": protocol.validation,
        "crop": list(as_crop(settings.dataset.crop)),
        "code": code_digest(recipe),
        "revision": REVISION,
    }


def ablation_record(settings: Settings) -> Record | None:
    ablation = settings.ablation
    changes = ablation.network or ablation.augmentation or ablation.permute_labels
    return asdict(ablation) if changes else None


def departures(settings: Settings, overrides: list[str]) -> list[str]:
    """Where the recipe differs from its YAML files, for the method's label."""
    keys = ("model", "model.name", "augmentation")
    choices = [item for item in overrides if item.partition("=")[0] in keys]
    # Tables mark a row that was trained from scratch, so its label need not.
    from_scratch = not settings.model.network.get("pretrained")
    recipe = _recipe(settings)
    changes = differences(recipe, _preset(*choices, f"protocol.from_scratch={from_scratch}"))
    name = recipe.get("augmentation", {}).get("name", "kornia")
    return changes if name == "kornia" else [f"augmentation={name}", *changes]


@cache
def _preset(*choices: str) -> Record:
    config = hydra.compose("train", list(choices))
    # A key that the file leaves to the command line departs from it, whatever its value.
    for key in OmegaConf.missing_keys(config):
        OmegaConf.update(config, key, "")
    return _recipe(read_settings(config))


def _recipe(settings: Settings) -> Record:
    model = asdict(settings.model) | {"name": settings.model.label}
    kept = ("name", "network", "optimizer", "features", "estimator", "control", "raw_features")
    recipe: Record = {"model": {key: model[key] for key in kept if model[key]}}
    if settings.model.network:
        recipe["augmentation"] = settings.augmentation
    # 30 and 30.0 are one setting.
    return json.loads(
        json.dumps(recipe), parse_float=lambda text: int(x) if (x := float(text)) % 1 == 0 else x
    )


def code_digest(config: Record) -> str:
    """Covers the source of each class or function that a config names, and each file."""
    digests = set(_sources(config, with_ours=True).values())
    for value in flatten(config).values():
        if isinstance(value, str) and Path(value).suffix and Path(value).is_file():
            with Path(value).open("rb") as file:
                digests.add(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(sorted(digests))[:8]


def own_code(settings: Settings) -> dict[str, str]:
    """The digest of each of the user's modules that a saved model needs to predict."""
    model = settings.model
    return _sources([model.network, model.features, model.estimator], with_ours=False)


def _sources(config: object, with_ours: bool) -> dict[str, str]:
    digests = {}
    for key, target in _targets(config):
        with blaming(key):
            module = get_object(target).__module__
            digests[module] = source_digest(module, with_ours)
    return {module: found for module, found in digests.items() if found}


def _targets(config: object, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(config, dict) and config.get("enabled", True):
        if "_target_" in config:
            yield key, config["_target_"]
        for name, value in config.items():
            yield from _targets(value, f"{key}.{name}".lstrip("."))
    elif isinstance(config, list):
        for item in config:
            yield from _targets(item, key)
