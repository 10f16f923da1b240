"""ResNet-18 (He and colleagues, 2016), with every layer fine-tuned."""

from anc_lightning.models.timm_classifier import TimmClassifier


class ResNet18(TimmClassifier):
    def __init__(self, num_classes: int = 2, size: int = 256, pretrained: bool = True) -> None:
        super().__init__("resnet18.a1_in1k", num_classes, size, pretrained)
