"""Faster pooling for attention on a CPU.

PyTorch's `amax` is not vectorised in bfloat16. Its gradient and the mean's also leave the
channels-last layout, so that adding them up takes longer than the block's convolutions.
"""

from typing import Any

import torch
from torch import Tensor, nn

from anc_lightning.models.attention import MeanAndMax


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dims: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        mean, maximum = (pool(dims, keepdim=True).to(x.dtype) for pool in (wide.mean, wide.amax))
        ctx.save_for_backward(x, maximum)
        ctx.dims = dims
        return mean, maximum

    @staticmethod
    def backward(ctx: Any, of_mean: Tensor, of_maximum: Tensor) -> tuple[Tensor, None]:
        x, maximum = ctx.saved_tensors
        peaks = torch.eq(x, maximum, out=torch.empty_like(x))  # as numbers, in the layout of x
        peaks *= of_maximum / peaks.sum(ctx.dims, keepdim=True)
        return peaks.add_(of_mean * (maximum.numel() / x.numel())), None


class TunedMeanAndMax(MeanAndMax):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _Pool.apply(x, self.dims)


def tune_pooling(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is MeanAndMax:
            layer.__class__ = TunedMeanAndMax
