"""Run a saved model's networks: for probabilities, heatmaps and attention."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from anc_lightning.base.errors import UserError
from anc_lightning.explain.attention import attention_maps, spatial_attention_modules
from anc_lightning.explain.gradcam import GradCam, scaled_to_peak
from anc_lightning.explain.layers import choose_gradcam
from anc_lightning.inference.saved import SavedModel
from anc_lightning.models.building import build_network, without_download
from anc_lightning.study.learnt import read_weights
from anc_lightning.training.tuning import (
    check_device,
    choose_hardware,
    full_precision,
    memory_format,
    tune_process,
)

# A processor is fastest on activations that fit in its cache, and a GPU on many at once.
_PIXELS_AT_ONCE = {"cpu": 2**16, "gpu": 2**21}


class Explanation(NamedTuple):
    probabilities: NDArray[np.float64]  # the mean of every member's
    heat: NDArray[np.float32]  # the mean of the explaining members' maps, scaled to a peak of 1
    belief: NDArray[np.float64]  # those members' probability of the class that is explained


class Networks:
    """They take preprocessed uint8 slices (N, size, size)."""

    def __init__(self, saved: SavedModel, device: str, layer: str | None) -> None:
        self.description = own = saved.description
        self.hardware = choose_hardware(device, "32-true", None)
        check_device(self.hardware)
        self.device = self.hardware.accelerator
        self.batch_size = -(
            -_PIXELS_AT_ONCE["cpu" if self.device == "cpu" else "gpu"] // own.size**2
        )
        self.layer = layer
        # The stored weights take the place of pretrained ones, so nothing is downloaded.
        config = without_download(own.network)
        with torch.random.fork_rng(devices=[]):
            blank = build_network(config, len(own.classes), own.size).eval().requires_grad_(False)
        self.members = []
        for member in saved.members:
            read_weights(member.folder, network := deepcopy(blank))
            _fold_batch_norms(network, layer or own.gradcam["layer"])
            self.members.append(
                network.to(self.device).to(memory_format=memory_format(self.hardware))
            )

    def tune_process(self) -> None:
        """Change process-wide settings, which only a command may do."""
        tune_process(self.hardware)

    def find_gradcam(self) -> GradCam | None:
        own, network = self.description, self.members[0]
        if self.layer:
            return choose_gradcam(network, own.cam_layers, own.size, self.layer)
        try:
            return choose_gradcam(network, own.cam_layers, own.size, **own.gradcam)
        except UserError:  # a stored layer that gives no maps must not cost the predictions
            return choose_gradcam(network, [], own.size)

    @cached_property
    def gradcam(self) -> GradCam:
        if found := self.find_gradcam():
            return found
        raise UserError(
            f"{self.description.method} does not end in feature maps, so it has no heatmaps. Leave "
            "those out, or name a --layer."
        )

    @cached_property
    def attention_names(self) -> list[str]:
        if names := list(spatial_attention_modules(self.members[0])):
            return names
        raise UserError(f"{self.description.method} has no spatial attention. Drop --attention.")

    def probabilities(self, pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
        starts = range(0, len(pixels), self.batch_size)
        batches = (self._slices(pixels[start : start + self.batch_size]) for start in starts)
        return torch.cat(list(map(self._each, batches)), 1).mean(0).numpy()

    def _each(self, slices: Tensor) -> Tensor:
        """Each member's probabilities."""
        with torch.no_grad(), full_precision():
            logits = torch.stack([network(slices) for network in self.members])
        return logits.cpu().double().softmax(2)

    def explain(self, pixels: NDArray[np.uint8], explainers: NDArray[np.bool_]) -> Explanation:
        """`explainers` (members, N) says which members explain each slice.

        The class is the positive one or, among three or more, the one that those members predict.
        """
        positive, slices = self.description.positive_index, self._slices(pixels)
        if positive is None:
            classes = _mean(list(self._each(slices)), explainers).argmax(1)
        else:
            classes = torch.full((len(pixels),), positive)
        with full_precision():
            heat, logits = zip(
                *(self.gradcam(m, slices, classes) for m in self.members), strict=True
            )
        probabilities = torch.stack(logits).double().softmax(2)
        return Explanation(
            probabilities.mean(0).numpy(),
            scaled_to_peak(_mean(heat, explainers)).numpy(),
            _mean(list(probabilities[:, range(len(pixels)), classes]), explainers).numpy(),
        )

    def attention(
        self, pixels: NDArray[np.uint8], explainers: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        """(N, modules, size, size)."""
        slices = self._slices(pixels)
        return _mean([attention_maps(m, slices) for m in self.members], explainers).numpy()

    def _slices(self, pixels: NDArray[np.uint8]) -> Tensor:
        return torch.tensor(pixels, device=self.device)[:, None] / 255


def _mean(by_member: Sequence[Tensor], chosen: NDArray[np.bool_]) -> Tensor:
    values = torch.stack(list(by_member))
    return torch.einsum("mn,mn...->n...", torch.tensor(chosen / chosen.sum(0)).to(values), values)


def _fold_batch_norms(network: nn.Module, kept: str | None) -> None:
    """Merge each batch norm into the convolution before it, which saves a pass over its maps.

    Only a plain `Sequential` is known to run them in turn. The layer `kept` keeps its output.
    """
    for prefix, layers in list(network.named_modules()):
        if type(layers).forward is not nn.Sequential.forward:
            continue
        # Not named_children(), which skips a layer that stands twice.
        for (first, convolution), (second, norm) in list(pairwise(layers._modules.items())):
            is_pair = type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d
            if is_pair and norm.track_running_stats and f"{prefix}.{first}".lstrip(".") != kept:
                layers.add_module(first, fuse_conv_bn_eval(convolution, norm))
                layers.add_module(second, nn.Identity())
