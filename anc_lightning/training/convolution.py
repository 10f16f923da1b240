"""Faster convolutions for training on a CPU.

On the tiny maps that end a deep network, oneDNN spends most of its time rearranging the weights.
In float32 on AVX2, it also takes over three times as long for a channels-last 3 x 3 weight
gradient as for the forward pass, which does the same arithmetic. One matrix product takes half.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from anc_lightning.training.winograd import TILE, Winograd

_CHUNK = 8192  # pixels multiplied at a time, so that the shifted copies stay in cache
_MIN_PIXELS = 32 * 32  # on smaller maps oneDNN is as fast
_TINY_MAP = {1: 4 * 4, 3: 2 * 2}  # pixels, by the side of the kernel
_MIN_CHANNELS = 16
_WIDE = 32 * 64  # pairs of channels, from which Winograd's method pays


def weight_gradient(inputs: Tensor, gradient: Tensor) -> Tensor:
    """Multiply three vertical shifts of `gradient` by three horizontal shifts of `inputs`."""
    _, channels, height, width = inputs.shape
    filters = gradient.shape[1]
    images, rows = max(1, _CHUNK // (height * width)), max(1, _CHUNK // width)
    # Two halves of each chunk give two threads a product each.
    halves = 2 if width % 2 == 0 else 1
    total = inputs.new_zeros(halves, 3 * filters, 3 * channels)
    chunks = (tensor.permute(0, 2, 3, 1).split(images) for tensor in (inputs, gradient))
    for x, dy in zip(*chunks, strict=True):
        across = functional.pad(x, (0, 0, 1, 1)).flatten(2).unfold(2, 3 * channels, channels)
        down = functional.pad(dy, (0, 0, 0, 0, 1, 1)).unfold(1, 3, 1).mT
        for right, left in zip(across.split(rows, 1), down.split(rows, 1), strict=True):
            total.baddbmm_(
                left.reshape(halves, -1, 3 * filters).mT, right.reshape(halves, -1, 3 * channels)
            )
    return total.sum(0).view(3, filters, 3, channels).flip(0).permute(1, 3, 0, 2)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return functional.conv2d(inputs, weight, padding=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight = ctx.needs_input_grad
        return (
            functional.conv_transpose2d(gradient, weight, padding=1) if for_inputs else None,
            weight_gradient(inputs, gradient) if for_weight else None,
        )


def as_product(inputs: Tensor, weight: Tensor, stride: int) -> Tensor:
    """A convolution that keeps the size, but for its stride, as patches times weights."""
    side = weight.shape[-1]
    padded = functional.pad(inputs.permute(0, 2, 3, 1), (0, 0, *[side // 2] * 4))
    patches = padded.unfold(1, side, stride).unfold(2, side, stride).movedim(3, 5)
    output = patches.reshape(-1, weight[0].numel()) @ weight.permute(0, 2, 3, 1).flatten(1).T
    return output.unflatten(0, patches.shape[:3]).permute(0, 3, 1, 2)


class TunedConv2d(nn.Conv2d):
    """The same function and parameters as the `nn.Conv2d` that it replaces."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        side, stride = self.kernel_size[0], self.stride[0]
        pixels = input.shape[-2] * input.shape[-1] // stride**2
        if pixels <= _TINY_MAP[side]:
            return as_product(input, self.weight, stride)
        if (side, stride) == (3, 1) and not torch.is_autocast_enabled("cpu"):
            is_wide = self.in_channels * self.out_channels >= _WIDE
            is_tiled = not any(length % TILE for length in input.shape[-2:])
            # On few pixels, transforming the weights takes longer than it saves.
            if is_wide and is_tiled and len(input) * pixels >= 2 * self.out_channels:
                return Winograd.apply(input, self.weight)
            if pixels >= _MIN_PIXELS:
                return _Convolve.apply(input, self.weight)
        return super().forward(input)


class DepthwiseConv2d(nn.Conv2d):
    """Trains in float32: in bfloat16, oneDNN's gradients take 4 to 30 times as long."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.weight.requires_grad):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.to(self.weight.dtype)).to(input.dtype)


def tune_convolutions(network: nn.Module) -> None:
    """Switch the plain convolutions of `network` to the faster paths that suit them, in place."""
    for layer in network.modules():
        if type(layer) is not nn.Conv2d:
            continue
        if layer.groups == layer.in_channels > 1:
            if (layer.kernel_size, layer.stride) != ((3, 3), (1, 1)):  # which has a fast kernel
                layer.__class__ = DepthwiseConv2d
        elif (
            (layer.kernel_size, layer.padding) in [((1, 1), (0, 0)), ((3, 3), (1, 1))]
            and layer.stride[0] == layer.stride[1]
            and (layer.dilation, layer.groups) == ((1, 1), 1)
            and (layer.bias, layer.padding_mode) == (None, "zeros")
            and layer.in_channels >= _MIN_CHANNELS
        ):
            layer.__class__ = TunedConv2d
