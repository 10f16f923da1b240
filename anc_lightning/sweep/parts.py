"""Build the network, optimizer and augmentation that settings describe."""

import inspect
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from hydra.utils import get_object, instantiate
from torch import nn

from anc_lightning.base.errors import UserError, first_line
from anc_lightning.data.views import Views
from anc_lightning.explain.gradcam import GradCam, choose_gradcam
from anc_lightning.sweep.settings import Settings

if TYPE_CHECKING:
    from anc_lightning.training.datamodule import Augmentation


def make_network(settings: Settings, classes: int) -> nn.Module:
    """The network gets `num_classes` and `size` if it takes them."""
    config = settings.ablated_network
    accepted = inspect.signature(get_object(config["_target_"])).parameters
    offered = {"num_classes": classes, "size": settings.protocol.size}
    extra = {name: value for name, value in offered.items() if name in accepted}
    network: nn.Module = instantiate(config, _convert_="all", **extra)
    return network


def gradcam_for(settings: Settings, network: nn.Module) -> GradCam | None:
    layers, size = settings.model.cam_layers, settings.protocol.size
    return choose_gradcam(network.eval(), layers, size, **vars(settings.gradcam))


def optimizer_factory(settings: Settings) -> partial[torch.optim.Optimizer]:
    factory: partial[torch.optim.Optimizer] = instantiate(
        settings.model.optimizer, _partial_=True, _convert_="all"
    )
    return factory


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
    return Views(**{key: value for key, value in config.items() if key not in ("name", "enabled")})


def check_parts(settings: Settings, classes: int) -> None:
    """Build each part once, so that a bad value stops a sweep before its first fit."""
    with _blaming("model.network"):
        network = make_network(settings, classes).eval()
        size = settings.protocol.size
        with torch.no_grad():
            shape = tuple(network(torch.zeros(1, 1, size, size)).shape)
        if shape != (1, classes):
            raise ValueError(f"one slice gives an output of shape {shape}, not (1, {classes})")
    gradcam_for(settings, network)
    with _blaming("model.optimizer"):
        optimizer_factory(settings)([nn.Parameter(torch.zeros(1, 1))])
    with _blaming("augmentation"):
        make_augmentation(settings)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    logging.getLogger("hydra.utils").setLevel(logging.CRITICAL)  # it logs what it then raises
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the user's own class may raise anything
        cause = " ".join(
            str(error if isinstance(error, ImportError) else error.__cause__ or error).split()
        )[:300].rstrip(".")
        raise UserError(
            f"cannot build {key}: {cause or first_line(error)}. Check its settings."
        ) from error
