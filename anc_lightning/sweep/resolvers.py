"""Unit conversions for YAML, so that both augmentation presets share one set of strengths."""

import math
from collections.abc import Callable
from typing import Any

from omegaconf import OmegaConf

_RESOLVERS: dict[str, Callable[..., Any]] = {
    "around": lambda centre, limit: [centre - limit, centre + limit],
    "percent": lambda share: 100 * share,
    "slope_in_degrees": lambda slope: math.degrees(math.atan(slope)),
    "sqrt": lambda value: math.sqrt(value),
    "uniform_limit": lambda variance: math.sqrt(3 * variance),
}


def register_resolvers() -> None:
    for name, resolver in _RESOLVERS.items():
        OmegaConf.register_new_resolver(f"anc.{name}", resolver, replace=True)
