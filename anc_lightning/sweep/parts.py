"""Build the network, optimizer, augmentation and estimator that settings describe."""

from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import torch
from hydra.utils import instantiate
from torch import nn

from anc_lightning.base.errors import UserError, blaming
from anc_lightning.base.offline import forbid_update_checks
from anc_lightning.data.views import Views
from anc_lightning.explain.gradcam import GradCam
from anc_lightning.explain.layers import choose_gradcam, evaluation_mode
from anc_lightning.models.building import build_network
from anc_lightning.sweep.settings import Settings

if TYPE_CHECKING:
    from anc_lightning.training.datamodule import Augmentation


def make_network(settings: Settings, classes: int) -> nn.Module:
    config = settings.ablated_network | settings.model.findings.ablated.network
    return build_network(config, classes, settings.protocol.size)


def make_bare_network(settings: Settings, classes: int) -> nn.Module:
    """Without its pretrained weights, so that nothing is downloaded."""
    model = settings.model
    if model.network.get("pretrained"):
        model = replace(model, network=model.network | {"pretrained": False})
    return make_network(replace(settings, model=model), classes)


def make_checked_network(settings: Settings, classes: int) -> nn.Module:
    """First without its pretrained weights, so that a failure with them can only be theirs."""
    model, size = settings.model, settings.protocol.size
    with blaming("model.network"):
        network = make_bare_network(settings, classes)
        _refuse_own_training(network)
        with torch.no_grad(), evaluation_mode(network):
            shape = tuple(network(torch.zeros(1, 1, size, size)).shape)
        if shape != (1, classes):
            raise ValueError(f"one slice gives an output of shape {shape}, not (1, {classes})")
    if not model.network.get("pretrained"):
        return network
    way_out = (
        "Check the connection, or train it without them: add it to protocol.from_scratch, "
        f"as in 'protocol.from_scratch=[{model.name}]', or set protocol.from_scratch=all"
    )
    with blaming(f"{model.label} with its pretrained weights", way_out):
        return make_network(settings, classes)


def _refuse_own_training(network: nn.Module) -> None:
    # By name, since Lightning takes seconds to import, and comes in two packages.
    classes = type(network).__mro__
    own = list(takewhile(lambda base: base.__name__ != "LightningModule", classes))
    steps = ("training_step", "configure_optimizers")
    ignored = [name for name in steps if any(name in vars(base) for base in own)]
    if ignored and len(own) < len(classes):
        raise UserError(
            f"model.network is {classes[0].__name__}, a LightningModule whose "
            f"{' and '.join(ignored)} would never run. Name a plain nn.Module there, such as the "
            "one inside it, and set its optimiser in model.optimizer."
        )


def gradcam_for(settings: Settings, network: nn.Module) -> GradCam | None:
    layers, size = settings.model.cam_layers, settings.protocol.size
    return choose_gradcam(network, layers, size, **vars(settings.gradcam))


def optimizer_factory(settings: Settings) -> partial[torch.optim.Optimizer]:
    return instantiate(settings.model.optimizer, _partial_=True, _convert_="all")


def make_augmentation(settings: Settings) -> "Augmentation":
    config = settings.ablated_augmentation
    if not config.get("enabled", True):
        return None
    if "pipeline" in config:
        forbid_update_checks()
        pipeline: Any = instantiate(config["pipeline"], _convert_="all")
        if not hasattr(pipeline, "set_random_seed"):
            raise TypeError("its pipeline must be an albumentations.Compose")
        return pipeline
    return Views.from_settings(config)


def make_estimator(settings: Settings) -> Any:
    return instantiate(settings.model.estimator, _convert_="all")


def check_parts(settings: Settings, classes: int) -> None:
    """Build each part once, so that a bad value stops a sweep before its first fit."""
    if settings.model.network:
        _check_network(settings, classes)
        return
    with blaming("model.estimator"):
        estimator = make_estimator(settings)
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict_proba")):
            raise TypeError(f"{type(estimator).__name__} lacks fit or predict_proba")


def _check_network(settings: Settings, classes: int) -> None:
    network = make_checked_network(settings, classes)
    with blaming("model.network"):
        gradcam_for(settings, network)
    with blaming("model.optimizer"):
        optimizer_factory(settings)(network.parameters())
    with blaming("augmentation"):
        make_augmentation(settings)
