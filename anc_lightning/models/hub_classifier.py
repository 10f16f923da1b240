"""A timm classifier whose architecture is described on Hugging Face or in a folder."""

from typing import Any

import torch
from torch import nn

from anc_lightning.models.timm_classifier import TimmClassifier


class HubClassifier(TimmClassifier):
    """`name` begins with `hf-hub:` or `local-dir:`, and is needed only for pretrained weights.

    The keywords come from its config.json, so that a saved model loads without that file.
    """

    def __init__(
        self,
        name: str,
        num_classes: int,
        size: int,
        pretrained: bool,
        *,
        architecture: str,
        arguments: dict[str, Any],
        inputs: dict[str, Any],
    ) -> None:
        nn.Module.__init__(self)
        import timm

        options: dict[str, Any] = {"num_classes": num_classes}
        if inputs["fixed_input_size"]:
            options["img_size"] = size
        if pretrained:
            self.backbone = timm.create_model(name, True, **options)
        else:  # not by create_model, whose keywords would let an export name a file to load
            make = timm.models.model_entrypoint(architecture)
            given = {key: value for key, value in arguments.items() if value is not None}
            self.backbone = make(pretrained=False, pretrained_cfg_overlay=inputs, **given | options)
        self.mean = nn.Buffer(torch.tensor(inputs["mean"])[:, None, None])
        self.std = nn.Buffer(torch.tensor(inputs["std"])[:, None, None])
