"""The two halves of the convolutional block attention module (paper, sections 3.3 and 3.4)."""

import torch
from torch import Tensor, nn


class MeanAndMax(nn.Module):
    """Both poolings over `dims`, which are kept."""

    def __init__(self, *dims: int) -> None:
        super().__init__()
        self.dims = dims

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # amax, since adaptive max pooling has no deterministic backward pass on CUDA.
        return x.mean(self.dims, keepdim=True), x.amax(self.dims, keepdim=True)


class ChannelAttention(nn.Module):
    """Weigh each channel by what one shared MLP makes of its mean and of its maximum."""

    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.pool = MeanAndMax(2, 3)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden, bias=False),
            nn.ReLU(),
            nn.Linear(hidden, channels, bias=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        mean, maximum = self.pool(x)
        weights = (self.mlp(mean.flatten(1)) + self.mlp(maximum.flatten(1))).sigmoid()
        return x * weights[:, :, None, None]


class SpatialAttention(nn.Module):
    """Weigh each position by a 7 x 7 convolution of the mean and the maximum over channels."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = MeanAndMax(1)
        self.conv = nn.Conv2d(2, 1, kernel_size=7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(torch.cat(self.pool(x), dim=1)).sigmoid()
