"""GoogLeNet-COD: GoogLeNet, whose head becomes dropout, two dense layers and the output."""

from collections.abc import Sequence

from torch import Tensor, nn

from anc_lightning.models.anc import dense_layers


class GoogLeNetCOD(nn.Module):
    def __init__(
        self,
        num_classes: int = 2,
        pretrained: bool = True,
        dropout: float = 0.4,
        dense: Sequence[int] = (256, 64),
    ) -> None:
        super().__init__()
        from torchvision.models import googlenet

        # With weights, torchvision drops the auxiliary heads itself, and refuses to be told to.
        start = {"weights": "IMAGENET1K_V1"} if pretrained else {"aux_logits": False}
        self.backbone = googlenet(
            **start,
            progress=False,
            init_weights=False,
            dropout=dropout,
            # The weights expect -1..1. This option would get there from ImageNet's normalisation.
            transform_input=False,
        )
        self.backbone.fc = dense_layers(self.backbone.fc.in_features, dense, num_classes)

    def forward(self, slices: Tensor) -> Tensor:
        logits: Tensor = self.backbone((2 * slices - 1).expand(-1, 3, -1, -1))
        return logits
