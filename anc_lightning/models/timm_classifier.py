"""Any of timm's classifiers, fed grey slices."""

from typing import Any

import torch
from torch import Tensor, nn


class TimmClassifier(nn.Module):
    """`name` may end in the tag of its weights, as in `resnet18.a1_in1k`."""

    def __init__(self, name: str, num_classes: int, size: int, pretrained: bool) -> None:
        super().__init__()
        import timm  # which takes seconds, and a finished sweep builds no network

        known = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
        sized: dict[str, Any] = {"img_size": size} if known and known.fixed_input_size else {}
        self.backbone: Any = timm.create_model(name, pretrained, num_classes=num_classes, **sized)
        expected = timm.data.config.resolve_model_data_config(self.backbone)
        self.mean = nn.Buffer(torch.tensor(expected["mean"])[:, None, None])
        self.std = nn.Buffer(torch.tensor(expected["std"])[:, None, None])

    def forward(self, slices: Tensor) -> Tensor:
        # Broadcasting makes the three channels that the weights were trained on.
        logits: Tensor = self.backbone((slices - self.mean) / self.std)
        return logits
