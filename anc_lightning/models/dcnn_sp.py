"""DCNN-SP: three convolutional blocks with stochastic pooling, and two dense layers."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_LARGEST_MAP = 8  # the side that the dense layers may be given


class StochasticPool(nn.Module):
    """Zeiler and Fergus's 2 x 2 pooling of activations, which must not be negative.

    Training draws one of the four, with a chance in proportion to its value. Evaluation gives the
    expectation of that draw.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            # The constant keeps an empty window's gradient finite, for Grad-CAM.
            return functional.avg_pool2d(x * x, 2) / (functional.avg_pool2d(x, 2) + 1e-12)
        height, width = x.shape[2] // 2, x.shape[3] // 2
        windows = x[:, :, : 2 * height, : 2 * width].unflatten(3, (width, 2))
        top, bottom = windows.unflatten(2, (height, 2)).unbind(3)
        (a, b), (c, d) = top.unbind(4), bottom.unbind(4)
        with torch.no_grad():
            upper = a + b
            total = upper + c + d
            draw = torch.rand_like(total) * total
            first, second, third = draw < a, draw < upper, draw < upper + c
        return torch.where(second, torch.where(first, a, b), torch.where(third, c, d))


class DCNNSP(nn.Module):
    """On large slices the first convolutions take strides, or the first dense layer would be vast."""

    def __init__(
        self,
        num_classes: int = 2,
        size: int = 256,
        widths: Sequence[int] = (32, 64, 128),
        dense: int = 100,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        side = size
        for number, (inputs, outputs) in enumerate(pairwise([1, *widths])):
            stride = 2 if side // 2 ** (len(widths) - number) > _LARGEST_MAP else 1
            convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
            self.blocks.append(
                nn.Sequential(
                    convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), StochasticPool()
                )
            )
            side = -(-side // stride) // 2
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(widths[-1] * side * side, dense),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(dense, num_classes),
        )

    def forward(self, slices: Tensor) -> Tensor:
        logits: Tensor = self.head(self.blocks(2 * slices - 1))
        return logits
