"""Check a composed config, and turn it into typed settings. This imports nothing heavy."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, cast

import platformdirs
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException

from anc_lightning.base.errors import UserError, did_you_mean, first_line
from anc_lightning.base.files import user_path
from anc_lightning.base.privacy import without_paths
from anc_lightning.study.labels import flatten
from anc_lightning.sweep.checks import one_of, within
from anc_lightning.sweep.dataset_settings import PATH_KEYS, DatasetSettings, check_dataset
from anc_lightning.sweep.model_settings import ModelSettings, check_model, skips_weights
from anc_lightning.sweep.resolvers import register_resolvers

MIN_SIZE, MAX_SIZE = 32, 2048
MAX_RUNS = 1000
PRIVATE_KEYS = ["study", "cache", *(f"dataset.{key}" for key in sorted(PATH_KEYS))]


@dataclass
class ProtocolSettings:
    name: str
    runs: int
    folds: int
    epochs: int
    size: int
    batch_size: int
    validation: float
    split: str
    from_scratch: Any


@dataclass
class AblationSettings:
    """New values for keys that `model.network` and `augmentation` already have."""

    name: str
    network: dict[str, Any] = field(default_factory=dict)
    augmentation: dict[str, Any] = field(default_factory=dict)
    permute_labels: bool = False


@dataclass
class TrainerSettings:
    accelerator: str
    precision: str
    threads: int | None
    checkpoint_seconds: float
    keep_weights: str


@dataclass
class GradCamSettings:
    layer: str | None
    elementwise: bool | None


@dataclass
class LoggerSettings:
    mode: str
    project: str
    entity: str | None


@dataclass
class ReportSettings:
    page: bool


@dataclass
class Settings:
    dataset: DatasetSettings
    protocol: ProtocolSettings
    model: ModelSettings
    ablation: AblationSettings
    augmentation: dict[str, Any]
    trainer: TrainerSettings
    gradcam: GradCamSettings
    logger: LoggerSettings
    report: ReportSettings
    run: int | None
    fold: int | None
    seed: int
    study: str
    cache: str | None

    @property
    def study_folder(self) -> Path:
        return user_path(self.study)

    @property
    def cache_folder(self) -> Path:
        return user_path(self.cache or platformdirs.user_cache_path("anc-lightning"))

    @property
    def ablated_network(self) -> dict[str, Any]:
        return self.model.network | self.ablation.network

    @property
    def ablated_augmentation(self) -> dict[str, Any]:
        return self.augmentation | self.ablation.augmentation

    def without_paths(self) -> dict[str, Any]:
        config = asdict(self)
        del config["study"], config["cache"]
        config["dataset"] = {k: v for k, v in config["dataset"].items() if k not in PATH_KEYS}
        return without_paths(config)


def read_settings(config: DictConfig) -> Settings:
    register_resolvers()  # here, since a launcher's worker never passes through main()
    try:
        resolved = {key: config[key] for key in config if key != "hydra"}
        plain = OmegaConf.to_container(
            OmegaConf.create(resolved), resolve=True, throw_on_missing=True
        )
        settings = cast(
            Settings, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Settings), plain))
        )
    except ConfigKeyError as error:
        known = (
            [item.name for item in fields(error.object_type)]
            if is_dataclass(error.object_type)
            else []
        )
        raise UserError(
            f"there is no setting {error.full_key}. {did_you_mean(str(error.key), known)}"
        ) from error
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} is not set. Add {error.full_key}=VALUE.") from error
    except OmegaConfBaseException as error:
        raise UserError(
            f"{error.full_key}: {first_line(error)}. --help shows the default."
        ) from error
    check_dataset(settings.dataset, settings.study_folder)
    check_model(model := settings.model)
    _check_ranges(settings)
    _check_choices(settings)
    _check_switches(settings)
    _check_ablation(settings)
    if model.network.get("pretrained") and skips_weights(
        settings.protocol.from_scratch, model.name, model.family
    ):
        model.network["pretrained"] = False
    return settings


def _data_decides(protocol: ProtocolSettings) -> bool:
    """Whether the number of folds comes from the dataset."""
    return protocol.split in ("site", "official")


def check_position(
    settings: Settings, runs: Iterable[int | None], folds: Iterable[int | None]
) -> None:
    """Any run can be added to a study, but a fold must be one of the protocol's."""
    protocol = settings.protocol
    for run in runs:
        within("run", run, 0)
    for fold in folds:
        within("fold", fold, 0, None if _data_decides(protocol) else protocol.folds - 1)


def _check_ranges(settings: Settings) -> None:
    protocol = settings.protocol
    within("protocol.runs", protocol.runs, 1, MAX_RUNS)
    within("protocol.folds", protocol.folds, 1 if _data_decides(protocol) else 2)
    within("protocol.epochs", protocol.epochs, 1)
    within("protocol.size", protocol.size, MIN_SIZE, MAX_SIZE)
    within("protocol.batch_size", protocol.batch_size, 1)
    within("protocol.validation", protocol.validation, 0, 0.5)
    check_position(settings, [settings.run], [settings.fold])
    within("seed", settings.seed, 0)
    within("trainer.threads", settings.trainer.threads, 1)
    within("trainer.checkpoint_seconds", settings.trainer.checkpoint_seconds, 0)


def _check_choices(settings: Settings) -> None:
    trainer = settings.trainer
    one_of("protocol.split", settings.protocol.split, ("patient", "slice", "site", "official"))
    one_of("trainer.accelerator", trainer.accelerator, ("auto", "cpu", "cuda", "mps"))
    one_of("trainer.precision", trainer.precision, ("auto", "32-true", "bf16-mixed", "16-mixed"))
    one_of("trainer.keep_weights", trainer.keep_weights, ("first_run", "all", "none"))
    one_of("logger.mode", settings.logger.mode, ("offline", "online", "disabled"))
    if not settings.study.strip():
        raise UserError("study is empty. Give a folder, or leave it out.")


def _check_switches(settings: Settings) -> None:
    """Hydra reads `no` as a word, and to Python any word is true."""
    untyped = {
        "model": asdict(settings.model),
        "augmentation": settings.augmentation,
        "protocol.from_scratch": settings.protocol.from_scratch,
    }
    for key, value in flatten(untyped).items():
        if isinstance(value, str) and value.lower() in ("no", "off", "yes", "on", "false", "true"):
            raise UserError(f"{key}={value} is read as a word, not a switch. Write true or false.")


def _check_ablation(settings: Settings) -> None:
    """An ablation that changes nothing would be a second copy of its parent under another name."""
    ablation = settings.ablation
    augmentation = settings.augmentation if settings.model.network else {}  # estimators get none
    for target, changes, switch in [
        (settings.model.network, ablation.network, "attention"),
        (augmentation, ablation.augmentation, "enabled"),
    ]:
        idle = target | changes == target or target.get(switch) is False
        if changes and (idle or not changes.keys() <= target.keys()):
            raise UserError(
                f"ablation={ablation.name} cannot affect model={settings.model.name} with "
                f"augmentation={settings.augmentation.get('name')}: {', '.join(changes)} is "
                "absent or has no effect there. Leave that ablation out."
            )
