"""Build the network, optimizer, augmentation and estimator that settings describe."""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from hydra.utils import instantiate
from torch import nn

from anc_lightning.base.errors import blaming
from anc_lightning.data.views import Views
from anc_lightning.explain.gradcam import GradCam
from anc_lightning.explain.layers import choose_gradcam
from anc_lightning.models.building import build_network
from anc_lightning.sweep.settings import Settings

if TYPE_CHECKING:
    from anc_lightning.training.datamodule import Augmentation


def make_network(settings: Settings, classes: int) -> nn.Module:
    return build_network(settings.ablated_network, classes, settings.protocol.size)


def make_bare_network(settings: Settings, classes: int) -> nn.Module:
    """Without its pretrained weights, so that nothing is downloaded."""
    model = settings.model
    if model.network.get("pretrained"):
        model = replace(model, network=model.network | {"pretrained": False})
    return make_network(replace(settings, model=model), classes)


def gradcam_for(settings: Settings, network: nn.Module) -> GradCam | None:
    layers, size = settings.model.cam_layers, settings.protocol.size
    return choose_gradcam(network.eval(), layers, size, **vars(settings.gradcam))


def optimizer_factory(settings: Settings) -> partial[torch.optim.Optimizer]:
    return instantiate(settings.model.optimizer, _partial_=True, _convert_="all")


def make_augmentation(settings: Settings) -> "Augmentation":
    config = settings.ablated_augmentation
    if not config.get("enabled", True):
        return None
    if "pipeline" in config:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it calls home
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
    model, size = settings.model, settings.protocol.size
    # First without its weights, so that a failure with them can only be theirs.
    with blaming("model.network"):
        network = make_bare_network(settings, classes).eval()
        with torch.no_grad():
            shape = tuple(network(torch.zeros(1, 1, size, size)).shape)
        if shape != (1, classes):
            raise ValueError(f"one slice gives an output of shape {shape}, not (1, {classes})")
    if model.network.get("pretrained"):
        way_out = (
            "Check the connection, or train it without them: add it to protocol.from_scratch, "
            f"as in 'protocol.from_scratch=[{model.name}]', or set protocol.from_scratch=all"
        )
        with blaming(f"{model.label} with its pretrained weights", way_out):
            make_network(settings, classes)
    gradcam_for(settings, network)
    with blaming("model.optimizer"):
        optimizer_factory(settings)([nn.Parameter(torch.zeros(1, 1))])
    with blaming("augmentation"):
        make_augmentation(settings)
