"""Build what a model's settings describe, without Hydra, and only from code that is trusted."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from anc_lightning.base.offline import timm_cache_first

if TYPE_CHECKING:
    from torch import Tensor, nn

RESIZE = "_resize_"  # a network's key: the side that it is built for, and that slices are scaled to
_OWN = "anc_lightning.models."
_LIBRARIES = ("torch.nn.", "torchvision.models.", "timm.models.")
_OPTIONS = ("_target_", "_partial_", "_args_", "_recursive_", "_convert_", RESIZE)


def build(config: Any, **extra: Any) -> Any:
    """As Hydra's `instantiate`: a mapping with a `_target_` is a call of that class or function."""
    if isinstance(config, list):
        return list(map(build, config))
    if not isinstance(config, Mapping):
        return config
    if "_target_" not in config:
        return {key: build(value) for key, value in config.items()}
    given = [config.get("_args_", []), {k: v for k, v in config.items() if k not in _OPTIONS}]
    arguments, keywords = build(given) if config.get("_recursive_", True) else given
    call = partial(pkgutil.resolve_name(config["_target_"]), *arguments, **keywords | extra)
    return call if config.get("_partial_") else call()


def build_network(config: Mapping[str, Any], classes: int, size: int) -> "nn.Module":
    """The network gets `num_classes` and `size` if it takes them."""
    accepted = _parameters(config["_target_"])
    offered = {"num_classes": classes, "size": config.get(RESIZE) or size}
    # Importing timm takes seconds, which a network that does without it need not spend.
    may_use_timm = {"timm", f"{_OWN}timm_classifier"} & sys.modules.keys()
    with timm_cache_first() if may_use_timm else nullcontext():
        network = build(config, **{key: value for key, value in offered.items() if key in accepted})
    if side := config.get(RESIZE):
        network.register_forward_pre_hook(partial(_resized, side))
    return network


def without_download(config: Mapping[str, Any]) -> dict[str, Any]:
    """The same network without pretrained weights, which some of ours have by default."""
    target = config["_target_"]
    is_default = target.startswith(_OWN) and "pretrained" in _parameters(target)
    return {**config, "pretrained": False} if is_default or "pretrained" in config else {**config}


def _parameters(target: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(pkgutil.resolve_name(target)).parameters


def _resized(side: int, _: "nn.Module", inputs: tuple["Tensor"]) -> "Tensor":
    """Scaled and not padded, so that a feature map still lies over the whole slice."""
    from torch.nn import functional

    return functional.interpolate(inputs[0], (side, side), mode="bilinear")


def foreign_targets(config: Any) -> Iterator[str]:
    """The names in a config that are neither our models nor our libraries' network classes."""
    if isinstance(config, Mapping):
        if "_target_" in config and not is_known(config["_target_"]):
            yield str(config["_target_"])
        config = list(config.values())
    for item in config if isinstance(config, list) else []:
        yield from foreign_targets(item)


def is_known(name: str) -> bool:
    # By name first, since finding anything else would import it and so run it.
    if not name.startswith((_OWN, *_LIBRARIES)):
        return False
    target = pkgutil.resolve_name(name)
    home = getattr(target, "__module__", None) or ""  # a name can lead on to a module's imports
    if home.startswith(_OWN):
        return home != __name__ and not name.endswith("__")
    from torch import nn

    return (
        home.startswith(_LIBRARIES) and isinstance(target, type) and issubclass(target, nn.Module)
    )
