"""The two halves of the convolutional block attention module (paper, sections 3.3 and 3.4)."""

import torch
from torch import Tensor, nn


class ChannelAttention(nn.Module):
    """Weigh each channel by what one shared MLP makes of its mean and of its maximum."""

    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden, bias=False),
            nn.ReLU(),
            nn.Linear(hidden, channels, bias=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        # amax, since adaptive max pooling has no deterministic backward pass on CUDA.
        weights = (self.mlp(x.mean((2, 3))) + self.mlp(x.amax((2, 3)))).sigmoid()
        return x * weights[:, :, None, None]


class SpatialAttention(nn.Module):
    """Weigh each position by a 7 x 7 convolution of the mean and the maximum over channels."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, kernel_size=7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        pooled = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)
        return x * self.conv(pooled).sigmoid()
