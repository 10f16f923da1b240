"""The `model` keys and their checks. This imports nothing heavy."""

from dataclasses import dataclass, field
from typing import Any

from anc_lightning.base.errors import UserError
from anc_lightning.base.privacy import without_paths


@dataclass(frozen=True)
class Traits:
    """What only building a network shows."""

    network: dict[str, Any] = field(default_factory=dict)  # keys that complete its config
    rules: list[str] = field(default_factory=list)  # those of training that apply to few networks


@dataclass(frozen=True)
class Findings:
    """What `examine` adds to a method's settings. They travel to a launcher's workers."""

    unablated: Traits = field(default_factory=Traits)
    ablated: Traits = field(default_factory=Traits)
    values: dict[str, str] = field(default_factory=dict)  # a user's features: dataset and digest
    fingerprint: list[float] = field(default_factory=list)  # of their function, for predict


@dataclass
class ModelSettings:
    """A network and its optimizer, or else an estimator and its features."""

    name: str
    family: str | None = None  # set where `name` picks one of many, as with timm
    title: str | None = None  # for tables and figures
    network: dict[str, Any] = field(default_factory=dict)
    optimizer: dict[str, Any] = field(default_factory=dict)
    cam_layers: list[str] = field(default_factory=list)
    features: dict[str, Any] = field(default_factory=dict)
    estimator: dict[str, Any] = field(default_factory=dict)
    raw_features: bool = False  # true: they are not standardised
    cache_features: bool = False  # true: a user's features are kept from one command to the next
    control: bool = False
    findings: Findings = field(default_factory=Findings, metadata={"omegaconf_ignore": True})

    @property
    def label(self) -> str:
        return f"{self.family}:{without_paths(self.name)}" if self.family else self.name


def check_model(model: ModelSettings) -> None:
    parts = {key: getattr(model, key) for key in ("network", "optimizer", "features", "estimator")}
    given = [key for key, part in parts.items() if part]
    if given not in (["network", "optimizer"], ["features", "estimator"]):
        raise UserError(
            f"model {model.label} has {' and '.join(given) or 'no parts'}. Give it a network and "
            "an optimizer, or else features and an estimator."
        )
    for key in given:
        if "_target_" not in parts[key]:
            raise UserError(f"model.{key} has no _target_. Name its class or function there.")


def skips_weights(from_scratch: Any, *names: str | None) -> bool:
    """Whether `protocol.from_scratch` covers a model with one of these names."""
    if isinstance(from_scratch, bool):
        return from_scratch
    listed = [from_scratch] if isinstance(from_scratch, str | int | float) else from_scratch or []
    return any(item in ("all", *filter(None, names)) for item in listed)
