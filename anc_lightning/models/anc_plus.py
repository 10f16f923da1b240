"""ANC's attention on the last feature maps of a pretrained network."""

from collections.abc import Sequence

from torch import Tensor, nn

from anc_lightning.models.attention import ChannelAttention, SpatialAttention
from anc_lightning.models.timm_classifier import TimmClassifier


class ANCPlus(TimmClassifier):
    """`backbone` is one of timm's convolutional networks, whose `frozen` layers are not trained.

    With `mirrored`, evaluation averages the logits of a slice and of its mirror image.
    """

    def __init__(
        self,
        num_classes: int = 2,
        size: int = 224,
        *,
        backbone: str,
        pretrained: bool = True,
        frozen: Sequence[str] = (),
        mirrored: bool = True,
        attention: bool = True,
        channel_attention: bool = True,
        spatial_attention: bool = True,
        reduction: int = 8,
    ) -> None:
        super().__init__(backbone, num_classes, size, pretrained)
        for name in frozen if pretrained else ():
            self.backbone.get_submodule(name).requires_grad_(False)
        nn.init.zeros_(self.backbone.get_classifier().weight)  # or its noise would reach the rest
        self.mirrored = mirrored

        # Each gate starts at one half everywhere, which `forward` undoes: training starts from
        # the pretrained function.
        self.attention = nn.Sequential()
        if attention and channel_attention:
            channel = ChannelAttention(self.backbone.num_features, reduction)
            nn.init.zeros_(channel.mlp.get_parameter("2.weight"))
            self.attention.add_module("channel_attention", channel)
        if attention and spatial_attention:
            spatial = SpatialAttention()
            nn.init.zeros_(spatial.conv.weight)
            self.attention.add_module("spatial_attention", spatial)

    def forward(self, slices: Tensor) -> Tensor:
        if self.training or not self.mirrored:
            return self._logits(slices)
        # The mirror goes first, since a heatmap is of a layer's last pass.
        return (self._logits(slices.flip(-1)) + self._logits(slices)) / 2

    def _logits(self, slices: Tensor) -> Tensor:
        features = self.backbone.forward_features((slices - self.mean) / self.std)
        logits: Tensor = self.backbone.forward_head(
            self.attention(features) * 2 ** len(self.attention)
        )
        return logits
