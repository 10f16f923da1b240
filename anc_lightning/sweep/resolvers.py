"""Functions for YAML: a recipe that depends on its weights, and the augmentations' units."""

import math
from collections.abc import Callable
from typing import Any

from omegaconf import DictConfig, OmegaConf

from anc_lightning.sweep.model_settings import skips_weights


def _if_pretrained(then: Any, otherwise: Any, *, _root_: DictConfig) -> Any:
    model = _root_.model
    skips = skips_weights(_root_.protocol.from_scratch, model.name, model.get("family"))
    return then if model.network.get("pretrained") and not skips else otherwise


_RESOLVERS: dict[str, Callable[..., Any]] = {
    "around": lambda centre, limit: [centre - limit, centre + limit],
    "if_pretrained": _if_pretrained,
    "percent": lambda share: 100 * share,
    "slope_in_degrees": lambda slope: math.degrees(math.atan(slope)),
    "sqrt": math.sqrt,
    "uniform_limit": lambda variance: math.sqrt(3 * variance),
}


def register_resolvers() -> None:
    for name, resolver in _RESOLVERS.items():
        OmegaConf.register_new_resolver(f"anc.{name}", resolver, replace=True)
