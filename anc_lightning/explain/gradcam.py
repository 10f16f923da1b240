"""Grad-CAM through Captum."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Explained(NamedTuple):
    heat: Tensor  # (B, H, W), each map scaled to a peak of 1
    logits: Tensor


@dataclass(frozen=True)
class GradCam:
    """The paper's Grad-CAM weighs each channel by its mean gradient.

    `elementwise` weighs each activation by its own gradient (HiResCAM). Before the last block the
    mean is a poor summary, and often has the wrong sign at a lesion: docs/heatmaps.md has figures.
    """

    layer: str
    elementwise: bool
    channels_last: bool = False  # the layer gives (B, H, W, C), as Swin's do

    def __str__(self) -> str:
        return f"Grad-CAM{' (HiResCAM variant)' if self.elementwise else ''} at {self.layer}"

    def __call__(self, network: nn.Module, slices: Tensor, classes: Tensor) -> Explained:
        """The evidence for each slice's class, and the logits of the same pass, on the CPU.

        The network must be in evaluation mode. If it is frozen too, the layers before the
        explained one keep nothing for a backward pass.
        """
        from captum.attr import LayerGradCam, LayerGradientXActivation

        passes: list[Tensor] = []

        def forward(inputs: Tensor) -> Tensor:
            passes.append(network(inputs.detach()))
            return passes[-1]

        method = LayerGradientXActivation if self.elementwise else LayerGradCam
        # Lightning may call this in inference mode, whose tensors cannot carry gradients.
        with (
            torch.inference_mode(False),
            torch.autocast(slices.device.type, enabled=False),
            self._channels_first(network.get_submodule(self.layer)) as layer,
        ):
            explainer = method(forward, layer)
            evidence = explainer.attribute(slices.float().clone(), classes.tolist())
        coarse = evidence.detach().sum(1, keepdim=True).relu().cpu()
        maps = functional.interpolate(coarse, slices.shape[-2:], mode="bicubic")[:, 0].relu()
        return Explained(scaled_to_peak(maps), passes[-1].detach().cpu())

    @contextmanager
    def _channels_first(self, layer: nn.Module) -> Iterator[nn.Module]:
        """A module through which the layer's maps pass as (B, C, H, W), which Captum assumes."""
        if not self.channels_last:
            yield layer
            return
        tap = nn.Identity()
        with layer.register_forward_hook(lambda _, __, x: tap(x.movedim(3, 1)).movedim(1, 3)):
            yield tap


def scaled_to_peak(maps: Tensor) -> Tensor:
    return maps / maps.amax((-2, -1), keepdim=True).clamp(min=1e-30)
