"""Find a network's feature maps, and choose the layer that Grad-CAM explains."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from anc_lightning.base.errors import UserError, did_you_mean
from anc_lightning.explain.gradcam import GradCam

_LAST_LAYER_SIDE = 7  # the paper's T5 is 8 x 8, and ImageNet's networks end at 7 x 7
_EARLIER_LAYER_SIDE = 16
_TRIAL_SLICES = 2  # with one, a table of position biases would pass for a slice's maps

Shape = tuple[int, ...]


class _Map(NamedTuple):
    side: int
    channels_last: bool


def choose_gradcam(
    network: nn.Module,
    layers: Sequence[str],
    size: int,
    layer: str | None = None,
    elementwise: bool | None = None,
) -> GradCam | None:
    """Settle what the user left open. `layers` are the network's blocks, from first to last.

    The paper's Grad-CAM is taken at the last. Where small slices leave that too coarse to show
    anything, an earlier block is explained element-wise.
    """
    shapes, matrices = _trace(network, size)
    maps = _feature_maps(shapes, matrices)
    blocks = _blocks(shapes, maps)
    known = [name for name, _ in network.named_modules() if name]
    for name in [layer] if layer else layers:
        if name not in maps:
            problem = "gives no feature maps" if name in known else "is not in the network"
            choices = [choice for choice in layers if choice in maps] or blocks or list(maps)
            raise UserError(
                f"the layer {name} (gradcam.layer, model.cam_layers or --layer) {problem}. "
                f"{did_you_mean(name, choices) if choices else 'No layer does, so leave it out.'}"
            )
    layers = layers or blocks
    if layer is None:
        if not layers:
            return None
        fine = [name for name in layers if maps[name].side >= _EARLIER_LAYER_SIDE] or layers[:1]
        layer = layers[-1] if maps[layers[-1]].side >= _LAST_LAYER_SIDE else fine[-1]
    elementwise = layer in layers[:-1] if elementwise is None else elementwise
    return GradCam(layer, elementwise, maps[layer].channels_last)


@contextmanager
def evaluation_mode(network: nn.Module) -> Iterator[None]:
    """Afterwards each layer is in its own mode again, which `train()` would not give."""
    modes = {layer: layer.training for layer in network.modules()}
    network.eval()
    try:
        yield
    finally:
        for layer, training in modes.items():
            layer.training = training


def _feature_maps(shapes: dict[str, Shape], matrices: set[Shape]) -> dict[str, _Map]:
    """The layers whose output lies over the slice. An attention matrix is square, but does not."""
    of_tokens = tuple(f"{name}." for name, shape in shapes.items() if len(shape) == 3)
    maps = {}
    for name, shape in shapes.items():
        if len(shape) != 4 or shape[0] != _TRIAL_SLICES:
            continue
        if any(math.prod(m) == math.prod(shape) and shape.count(m[-1]) > 1 for m in matrices):
            continue
        if shape[2] == shape[3]:
            maps[name] = _Map(shape[2], False)
        # Among tokens, this shape is that of as many heads as tokens.
        elif shape[1] == shape[2] and 1 not in shape and not name.startswith(of_tokens):
            maps[name] = _Map(shape[2], True)
    if any(found.channels_last for found in maps.values()):  # then a cube could lie either way
        return {name: found for name, found in maps.items() if len(set(shapes[name][1:])) > 1}
    return maps


def _blocks(shapes: dict[str, Shape], maps: dict[str, _Map]) -> list[str]:
    """For each size of feature map, the last of the outermost layers that give it.

    An inner layer may lie on one branch only. A transformer that ends in tokens has none.
    """
    deep = [name for name, shape in shapes.items() if len(shape) > 2 and shape[-1] > 1]
    if not deep or deep[-1] not in maps:
        return []
    by_side: dict[int, str] = {}
    for name, (side, channels_last) in maps.items():
        if side > 1 and channels_last == maps[deep[-1]].channels_last:
            rival = by_side.setdefault(side, name)
            by_side[side] = min(name, rival, key=lambda own: own.count("."))
    return list(by_side.values())


class _AttentionMatrices(TorchFunctionMode):
    """Notes the shape of each square matrix whose rows go through a softmax."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes: set[Shape] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") == "softmax" and result.ndim > 2:
            dim = (kwargs or {}).get("dim", args[1] if len(args) > 1 else None)
            if dim in (-1, result.ndim - 1) and result.shape[-1] == result.shape[-2]:
                self.shapes.add(tuple(result.shape))
        return result


def _trace(network: nn.Module, size: int) -> tuple[dict[str, Shape], set[Shape]]:
    """Each layer's last output, in the order in which they finish, and the attention matrices."""
    shapes: dict[str, Shape] = {}

    def note(name: str, _module: nn.Module, _inputs: object, output: object) -> None:
        shapes.pop(name, None)
        shapes[name] = tuple(getattr(output, "shape", ()))

    device = next(network.parameters(), torch.empty(0)).device
    matrices = _AttentionMatrices()
    with ExitStack() as hooks, evaluation_mode(network), torch.no_grad(), matrices:
        for name, layer in list(network.named_modules())[1:]:
            hooks.enter_context(layer.register_forward_hook(partial(note, name)))
        network(torch.zeros(_TRIAL_SLICES, 1, size, size, device=device))
    return shapes, matrices.shapes
