"""The attention network for COVID-19 (paper, section 3.5)."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from anc_lightning.models.attention import ChannelAttention, SpatialAttention


def pooled_convolutions(inputs: int, outputs: int, repeats: int) -> nn.Sequential:
    """`repeats` times convolution, batch norm and ReLU, then a 2 x 2 max pool."""
    layers: list[nn.Module] = []
    for channels in [inputs] + [outputs] * (repeats - 1):
        layers += [
            nn.Conv2d(channels, outputs, kernel_size=3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        ]
    # ReLU and max pooling commute, and pooling first leaves ReLU a quarter of the values.
    layers.insert(-1, nn.MaxPool2d(2))
    return nn.Sequential(*layers)


def dense_layers(features: int, hidden: Sequence[int], num_classes: int) -> nn.Sequential:
    """Flatten, a dense layer and a ReLU for each of `hidden`, and the output layer."""
    sizes = [features, *hidden]
    layers = nn.Sequential(nn.Flatten())
    for inputs, outputs in pairwise(sizes):
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU()])
    return layers.append(nn.Linear(sizes[-1], num_classes))


class ANC(nn.Module):
    """Five attention blocks, whose outputs are the paper's T1 to T5, and three dense layers.

    `attention=False` gives ANC-NA. `channel_attention` and `spatial_attention` remove one half.
    """

    def __init__(
        self,
        num_classes: int = 2,
        size: int = 256,
        attention: bool = True,
        *,
        channel_attention: bool = True,
        spatial_attention: bool = True,
        widths: Sequence[int] = (32, 32, 64, 64, 128),
        repeats: Sequence[int] = (3, 2, 2, 2, 3),
        reduction: int = 8,
        dense: Sequence[int] = (200, 50),
    ) -> None:
        super().__init__()
        if len(widths) != len(repeats) or min(*widths, *repeats, *dense, reduction) < 1:
            raise ValueError("widths and repeats must be equally long, and every number positive")
        side = size // 2 ** len(widths)
        if side < 1:
            raise ValueError(f"{len(widths)} blocks need a size of {2 ** len(widths)} or more")

        self.blocks = nn.Sequential()
        for (inputs, outputs), count in zip(pairwise([1, *widths]), repeats, strict=True):
            block = nn.Sequential()
            block.add_module("convolutions", pooled_convolutions(inputs, outputs, count))
            if attention and channel_attention:
                block.add_module("channel_attention", ChannelAttention(outputs, reduction))
            if attention and spatial_attention:
                block.add_module("spatial_attention", SpatialAttention())
            self.blocks.append(block)

        self.head = dense_layers(widths[-1] * side * side, dense, num_classes)

    def forward(self, slices: Tensor) -> Tensor:
        logits: Tensor = self.head(self.blocks(2 * slices - 1))
        return logits
