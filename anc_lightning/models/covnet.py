"""COVNet: ResNet-50 on each slice, the maximum over a scan's slices, and one linear layer."""

from torch import Tensor, nn

from anc_lightning.models.resnet50 import ResNet50


class COVNet(nn.Module):
    """Takes scans (B, slices, H, W). A study gives it scans of one slice, as the ANC paper does."""

    def __init__(self, num_classes: int = 2, size: int = 256, pretrained: bool = True) -> None:
        super().__init__()
        self.encoder = ResNet50(0, size, pretrained)  # with no classes, it ends at its average pool
        self.output = nn.Linear(2048, num_classes)

    def forward(self, scans: Tensor) -> Tensor:
        features = self.encoder(scans.flatten(0, 1)[:, None]).unflatten(0, scans.shape[:2])
        logits: Tensor = self.output(features.amax(1))
        return logits
