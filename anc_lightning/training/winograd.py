"""Winograd's 3 x 3 convolution on tiles of 4 x 4 (Lavin and Gray, 2016), as matrix products.

A tile takes 36 multiplications for each pair of channels instead of 144. The transforms on either
side cost the same whatever the width, so it pays only on wide layers.
"""

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

TILE = 4
_CHUNK = 4096  # pixels transformed at a time, so that they stay in cache
_POINTS = (0.0, 1.0, -1.0, 2.0, -2.0)  # at which polynomials are evaluated, with infinity


class _Transforms(NamedTuple):
    """Each acts on a flattened square."""

    patch: Tensor  # (36, 36)
    kernel: Tensor  # (36, 9)
    tile: Tensor  # (36, 16); its transpose gives the output


@cache
def _transforms(dtype: torch.dtype) -> _Transforms:
    def evaluation(terms: int) -> Tensor:
        finite = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
        return torch.cat([finite, torch.eye(terms)[-1:]])

    matrices = evaluation(TILE + 2).inverse().T.contiguous(), evaluation(3), evaluation(TILE)
    return _Transforms(*(torch.kron(matrix, matrix).to(dtype) for matrix in matrices))


def _transformed(matrix: Tensor, maps: Tensor, margin: int) -> Tensor:
    """From channels-last maps (B, H, W, C) to (36, tiles, C)."""
    side = TILE + 2 * margin
    padded = functional.pad(maps, (0, 0, *[margin] * 4)) if margin else maps
    squares = padded.unfold(1, side, TILE).unfold(2, side, TILE).permute(4, 5, 0, 1, 2, 3)
    return (matrix @ squares.reshape(side**2, -1)).view(len(matrix), -1, maps.shape[3])


def _convolve(inputs: Tensor, weight: Tensor, upstream: Tensor | None) -> tuple[Tensor, Tensor]:
    """The convolution and, given the gradient of its output, that of its weight."""
    patch, kernel, tile = _transforms(inputs.dtype)
    (count, channels, height, width), filters = inputs.shape, len(weight)
    kernels = (kernel @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(-1, channels, filters)
    output = inputs.new_empty(count, height // TILE, TILE, width // TILE, TILE, filters)
    total = torch.zeros_like(kernels[: 0 if upstream is None else None])
    step = max(1, _CHUNK // (height * width))
    for chunk in (slice(start, start + step) for start in range(0, count, step)):
        patches = _transformed(patch, inputs[chunk].permute(0, 2, 3, 1), 1)
        tiles = output[chunk].permute(2, 4, 0, 1, 3, 5)
        tiles.copy_((tile.T @ (patches @ kernels).flatten(1)).view(tiles.shape))
        if upstream is not None:
            total.baddbmm_(patches.mT, _transformed(tile, upstream[chunk].permute(0, 2, 3, 1), 0))
    if upstream is not None:
        total = (kernel.T @ total.flatten(1)).view(3, 3, channels, filters).permute(3, 2, 0, 1)
    return output.view(count, height, width, filters).permute(0, 3, 1, 2), total


class Winograd(torch.autograd.Function):
    """Stride 1 and padding 1, on maps whose sides are multiples of `TILE`."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _convolve(inputs, weight, None)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        # The backward pass is a convolution of the gradient too, in which the inputs play the part
        # of the gradient. So one transform of it serves both results.
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight = _convolve(gradient, _reversed(weight), inputs)
        return for_inputs, _reversed(for_weight)


def _reversed(weight: Tensor) -> Tensor:
    return weight.transpose(0, 1).flip(2, 3)
