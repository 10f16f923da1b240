"""Grad-CAM through Captum, and the choice of its layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from anc_lightning.base.errors import UserError, did_you_mean

_LAST_LAYER_SIDE = 8  # the paper's T5
_EARLIER_LAYER_SIDE = 16


@dataclass(frozen=True)
class GradCam:
    """The paper's Grad-CAM weighs each channel by its mean gradient.

    `elementwise` weighs each activation by its own gradient (HiResCAM). Before the last block the
    mean is a poor summary, and often has the wrong sign at a lesion: docs/heatmaps.md has figures.
    """

    layer: str
    elementwise: bool

    def __str__(self) -> str:
        return f"Grad-CAM{' (HiResCAM variant)' if self.elementwise else ''} at {self.layer}"

    def __call__(self, network: nn.Module, slices: Tensor, classes: Tensor) -> Tensor:
        """Maps (B, H, W) of the evidence for each slice's class, each scaled to a peak of 1.

        The network must be in evaluation mode.
        """
        from captum.attr import LayerGradCam, LayerGradientXActivation

        layer = network.get_submodule(self.layer)
        # Lightning may call this in inference mode, whose tensors cannot carry gradients.
        with torch.inference_mode(False), torch.autocast(slices.device.type, enabled=False):
            inputs, target = slices.float().clone().requires_grad_(), classes.tolist()
            if self.elementwise:
                evidence = LayerGradientXActivation(network, layer).attribute(inputs, target)
            else:
                evidence = LayerGradCam(network, layer).attribute(inputs, target)
        assert isinstance(evidence, Tensor)
        coarse = evidence.detach().sum(1, keepdim=True).relu().cpu()
        maps = functional.interpolate(coarse, slices.shape[-2:], mode="bicubic")[:, 0].relu()
        return maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-30)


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
    sides = _sides(network, [layer] if layer else layers, size)
    if not sides:
        return None
    if layer is None:
        fine = [name for name in layers if sides[name] >= _EARLIER_LAYER_SIDE] or layers[:1]
        layer = layers[-1] if sides[layers[-1]] >= _LAST_LAYER_SIDE else fine[-1]
    return GradCam(layer, layer in layers[:-1] if elementwise is None else elementwise)


def _sides(network: nn.Module, layers: Sequence[str], size: int) -> dict[str, int]:
    """The side of each layer's output. The network must be on the CPU, in evaluation mode."""
    modules = dict(network.named_modules())
    for name in layers:
        if name not in modules:
            raise UserError(
                f"the network has no layer {name} (gradcam.layer, model.cam_layers). "
                f"{did_you_mean(name, modules)}"
            )
    shapes: dict[nn.Module, torch.Size] = {}

    def note(module: nn.Module, _: object, output: Tensor) -> None:
        shapes[module] = getattr(output, "shape", torch.Size())

    hooks = [modules[name].register_forward_hook(note) for name in layers]
    with torch.no_grad():
        network(torch.zeros(1, 1, size, size))
    for hook in hooks:
        hook.remove()
    if flat := [name for name in layers if len(shapes.get(modules[name], ())) != 4]:
        raise UserError(
            f"layer {flat[0]} gives no feature maps. Set gradcam.layer to a convolutional one."
        )
    return {name: shapes[modules[name]][-1] for name in layers}
