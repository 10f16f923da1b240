"""COVNet: ResNet-50 on each slice, the maximum over a scan's slices, and one linear layer."""

from torch import Tensor, nn

from anc_lightning.models.timm_classifier import TimmClassifier


class COVNet(nn.Module):
    """Takes scans (B, slices, H, W). A study gives it scans of one slice, as the ANC paper does."""

    def __init__(self, num_classes: int = 2, size: int = 256, pretrained: bool = True) -> None:
        super().__init__()
        # torchvision's first weights: timm's newer ones barely move at COVNet's learning rate.
        # With no classes, the network ends at its average pool.
        self.encoder = TimmClassifier("resnet50.tv_in1k", 0, size, pretrained)
        self.output = nn.Linear(2048, num_classes)

    def forward(self, scans: Tensor) -> Tensor:
        features = self.encoder(scans.flatten(0, 1)[:, None]).unflatten(0, scans.shape[:2])
        logits: Tensor = self.output(features.amax(1))
        return logits
