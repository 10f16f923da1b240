"""A faster weight gradient for 3 x 3 convolutions in float32 on AVX2 processors.

There oneDNN takes over three times as long for a channels-last weight gradient as for the forward
pass, which does the same arithmetic. As one matrix product it takes half of that.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_CHUNK = 8192  # pixels multiplied at a time, so that the shifted copies stay in cache
_MIN_PIXELS = 32 * 32  # on smaller maps oneDNN is as fast
_MIN_CHANNELS = 16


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


class TunedConv2d(nn.Conv2d):
    """The same function and parameters as the `nn.Conv2d` that it replaces."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.shape[-2] * input.shape[-1] >= _MIN_PIXELS:
            output: Tensor = _Convolve.apply(input, self.weight)
            return output
        return super().forward(input)


def tune_convolutions(network: nn.Module) -> None:
    """Switch each plain 3 x 3 convolution of `network` to the faster gradient, in place."""
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.kernel_size == (3, 3)
            and layer.stride == layer.padding == layer.dilation == (1, 1)
            and (layer.groups, layer.bias, layer.padding_mode) == (1, None, "zeros")
            and layer.in_channels >= _MIN_CHANNELS
        ):
            layer.__class__ = TunedConv2d
