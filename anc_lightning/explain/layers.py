"""Find a network's feature maps, and choose the layer that Grad-CAM explains."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import nn

from anc_lightning.base.errors import UserError, did_you_mean
from anc_lightning.explain.gradcam import GradCam

_LAST_LAYER_SIDE = 7  # the paper's T5 is 8 x 8, and ImageNet's networks end at 7 x 7
_EARLIER_LAYER_SIDE = 16

# Each layer's name and the shape of its output, in the order in which they finish.
Trace = list[tuple[str, tuple[int, ...]]]


def choose_gradcam(
    network: nn.Module,
    layers: Sequence[str],
    size: int,
    layer: str | None = None,
    elementwise: bool | None = None,
) -> GradCam | None:
    """Settle what the user left open. `layers` are the network's blocks, from first to last.

    The paper's Grad-CAM is taken at the last. Where small slices leave that too coarse to show
    anything, an earlier block is explained element-wise. The network must be in evaluation mode.
    """
    trace = _trace(network, size)
    sides = {name: shape[-1] for name, shape in trace if _is_map(shape)}
    known = [name for name, _ in network.named_modules() if name]
    for name in [layer] if layer else layers:
        if name not in sides:
            problem = "gives no feature maps" if name in known else "is not in the network"
            raise UserError(
                f"the layer {name} (gradcam.layer, model.cam_layers or --layer) {problem}. "
                f"{did_you_mean(name, layers or _blocks(trace) or sides)}"
            )
    layers = layers or _blocks(trace)
    if layer is None:
        if not layers:
            return None
        fine = [name for name in layers if sides[name] >= _EARLIER_LAYER_SIDE] or layers[:1]
        layer = layers[-1] if sides[layers[-1]] >= _LAST_LAYER_SIDE else fine[-1]
    return GradCam(layer, layer in layers[:-1] if elementwise is None else elementwise)


def _is_map(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[2] == shape[3]


def _blocks(trace: Trace) -> list[str]:
    """For each size of feature map, the last of the outermost layers that give it.

    An inner layer may lie on one branch only. A transformer, which ends in tokens, has none.
    """
    deep = [shape for _, shape in trace if len(shape) > 2 and shape[-1] > 1]
    if not deep or not _is_map(deep[-1]):
        return []
    by_side: dict[int, str] = {}
    for name, shape in trace:
        if _is_map(shape) and shape[-1] > 1:
            rival = by_side.setdefault(shape[-1], name)
            by_side[shape[-1]] = min(name, rival, key=lambda own: own.count("."))
    return list(by_side.values())


def _trace(network: nn.Module, size: int) -> Trace:
    trace: Trace = []

    def note(name: str, _module: nn.Module, _inputs: object, output: object) -> None:
        trace.append((name, tuple(getattr(output, "shape", ()))))

    layers = list(network.named_modules())[1:]
    hooks = [layer.register_forward_hook(partial(note, name)) for name, layer in layers]
    device = next(network.parameters(), torch.empty(0)).device
    with torch.no_grad():
        network(torch.zeros(1, 1, size, size, device=device))
    for hook in hooks:
        hook.remove()
    return trace
