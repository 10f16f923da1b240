"""DCNN-SP: three convolutional blocks with stochastic pooling, and two dense layers."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class StochasticPool(nn.Module):
    """Zeiler and Fergus's 2 x 2 pooling of activations, which must not be negative.

    Training draws one of the four, with a chance in proportion to its value. Evaluation gives the
    expectation of that draw.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            # The constant keeps an empty window's gradient finite, for Grad-CAM.
            return functional.avg_pool2d(x * x, 2) / functional.avg_pool2d(x, 2).clamp(min=1e-12)
        height, width = x.shape[2] // 2, x.shape[3] // 2
        # Channels last, as in training's memory, and a window's four values side by side.
        even = x[:, :, : 2 * height, : 2 * width].permute(0, 2, 3, 1)
        windows = even.reshape(len(x), height, 2, width, 2, -1).transpose(2, 3).flatten(3, 4)
        with torch.no_grad():
            *bounds, total = accumulate(windows.unbind(3))
            draw = torch.rand_like(total) * total
            chosen = torch.stack([draw >= bound for bound in bounds]).sum(0, dtype=torch.uint8)
        return windows.gather(3, chosen.long()[:, :, :, None])[:, :, :, 0].permute(0, 3, 1, 2)


class DCNNSP(nn.Module):
    """The first convolutions take strides, until the last map's side is at most `largest_map`."""

    def __init__(
        self,
        num_classes: int = 2,
        size: int = 256,
        widths: Sequence[int] = (32, 64, 128),
        largest_map: int = 2,
        dense: int = 100,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        side = size
        for number, (inputs, outputs) in enumerate(pairwise([1, *widths])):
            stride = 2 if side // 2 ** (len(widths) - number) > largest_map else 1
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
