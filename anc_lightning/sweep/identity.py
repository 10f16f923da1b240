"""Say which method a setting is: everything that can change its result, and nothing else."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache

import hydra
from hydra.utils import get_object
from omegaconf import OmegaConf

from anc_lightning.base.errors import blaming
from anc_lightning.base.files import digest
from anc_lightning.base.source import is_our_model, source_digest
from anc_lightning.data.preprocessing import as_crop
from anc_lightning.models.building import RESIZE
from anc_lightning.study.labels import Record, differences
from anc_lightning.sweep.named_files import file_digests
from anc_lightning.sweep.settings import Settings, read_settings

# Raise this whenever a change to preprocessing, augmentation or training changes a result.
REVISION = 1


def method_settings(settings: Settings) -> Record:
    """The unablated method. Paths, logging, hardware and the number of runs are left out.

    `settings` have been through `examine`.
    """
    protocol, findings = settings.protocol, settings.model.findings
    recipe = _recipe(settings)
    if settings.model.network:
        recipe["model"]["network"] |= findings.unablated.network
    training = {"epochs": protocol.epochs, "batch_size": protocol.batch_size}
    return {
        **recipe,
        **(training if settings.model.network else {}),
        "size": protocol.size,
        "validation": protocol.validation,
        "crop": list(as_crop(settings.dataset.crop)),
        "code": code_digest(recipe),
        "revision": _revision(findings.unablated.rules),
        **({"values": findings.values} if findings.values else {}),
    }


def _revision(rules: list[str]) -> int | str:
    """A rule that applies to few methods is named in their ids, so that the rest keep theirs."""
    return "-".join([str(REVISION), *rules]) if rules else REVISION


def ablation_record(settings: Settings) -> Record | None:
    ablation = settings.ablation
    if not (ablation.network or ablation.augmentation or ablation.permute_labels):
        return None
    record, findings = asdict(ablation), settings.model.findings
    if findings.ablated != findings.unablated:
        undone = dict.fromkeys(findings.unablated.network.keys() & {RESIZE})
        record["network"] |= undone | findings.ablated.network
        record["revision"] = _revision(findings.ablated.rules)
    changes = {"network": ablation.network, "augmentation": ablation.augmentation}
    if digests := _digests(changes, settings.model.network.get("_target_", "anc_lightning")):
        record["code"] = digest(digests)[:8]
    return record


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
    return digest(_digests(config))[:8]


def _digests(config: Record, target: str = "anc_lightning") -> list[str]:
    return sorted({*_sources(config, with_ours=True).values(), *file_digests(config, target)})


def is_ours(config: Record) -> bool:
    """Whether all that a config names is among our models, which read nothing but their input."""
    return all(is_our_model(target) for _, target in _targets(config))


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
