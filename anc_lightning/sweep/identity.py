"""Say which method a setting is: everything that can change its result, and nothing else."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from typing import Any

import hydra
from hydra.utils import get_object
from omegaconf import OmegaConf

from anc_lightning.base.files import digest
from anc_lightning.base.source import is_library, source_digest
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.study.labels import Record, differences
from anc_lightning.sweep.settings import Settings

# Raise this whenever a change to preprocessing, augmentation or training changes a result.
REVISION = 1


def method_settings(settings: Settings) -> Record:
    """The unablated method. Paths, logging, hardware and the number of runs are left out."""
    protocol = settings.protocol
    recipe = _recipe(asdict(settings))
    return recipe | {
        "size": protocol.size,
        "epochs": protocol.epochs,
        "batch_size": protocol.batch_size,
        "validation": protocol.validation,
        "crop": list(as_crop(settings.dataset.crop)),
        "code": _code_digest(recipe),
        "revision": REVISION,
    }


def ablation_record(settings: Settings) -> Record | None:
    ablation = settings.ablation
    changes = ablation.network or ablation.augmentation or ablation.permute_labels
    return asdict(ablation) if changes else None


def departures(settings: Settings, overrides: list[str]) -> list[str]:
    """Where the recipe differs from its YAML files, for the method's label."""
    choices = [item for item in overrides if item.partition("=")[0] in ("model", "augmentation")]
    changes = differences(_recipe(asdict(settings)), _preset(*choices))
    name = settings.augmentation.get("name")
    return changes if name == "kornia" else [f"augmentation={name}", *changes]


@cache
def _preset(*choices: str) -> Record:
    config = hydra.compose("train", list(choices))
    return _recipe(
        {
            key: OmegaConf.to_container(config[key], resolve=True)
            for key in ("model", "augmentation")
        }
    )


def _recipe(config: dict[str, Any]) -> Record:
    model = {key: value for key, value in config["model"].items() if key != "cam_layers"}
    recipe = json.dumps({"model": model, "augmentation": config["augmentation"]})
    # 30 and 30.0 are one setting.
    return json.loads(recipe, parse_float=lambda text: int(x) if (x := float(text)) % 1 == 0 else x)


def _code_digest(recipe: Record) -> str:
    """Covers the network's source, and that of anything else in the recipe that the user wrote."""
    network = get_object(recipe["model"]["network"]["_target_"]).__module__
    others = {get_object(target).__module__ for target in _targets(recipe)}
    modules = {network} | {name for name in others if not is_library(sys.modules[name])}
    return digest(sorted(map(source_digest, modules)))[:8]


def _targets(config: object) -> Iterator[str]:
    if isinstance(config, dict) and config.get("enabled", True):
        if "_target_" in config:
            yield config["_target_"]
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from _targets(item)
