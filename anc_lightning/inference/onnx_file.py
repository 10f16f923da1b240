"""Write a model's networks as one ONNX graph, and check it against them with ONNX Runtime."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from anc_lightning.base.errors import UserError, blaming
from anc_lightning.data.phantom import draw_patient
from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.inference.ensemble import Ensemble

_TOLERANCE = 1e-4


class _Mean(nn.ModuleList):
    def forward(self, slices: Tensor) -> Tensor:
        return torch.stack([network(slices).softmax(1) for network in self]).mean(0)


def write_onnx(model: Ensemble, file: Path) -> None:
    """From `slices`, float32 (N, 1, size, size) in [0, 1], to `probabilities` (N, classes)."""
    members, size = model.networks.members, model.description.size
    try:
        import onnxruntime
        from onnx_ir.passes.common import ClearMetadataAndDocStringPass
    except ImportError as error:
        raise UserError(
            f"--onnx needs {error.name}. Install it with: pip install 'anc-lightning[onnx]'"
        ) from error
    # Something like a chest: on noise, a sound network's logits can be too large to compare.
    pixels = np.stack([preprocess(own, size, Crop(), "") for own in draw_patient(0, 0, 3, True)[0]])
    slices = pixels[:, None] / np.float32(255)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with blaming(f"{model.description.method} in ONNX", "Export it without --onnx"):
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Mean(members).eval(),
                (torch.from_numpy(slices[:2]),),
                input_names=["slices"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
        assert program is not None
        ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this machine's paths
        program.save(file)
        (given,) = onnxruntime.InferenceSession(file).run(None, {"slices": slices})
        if not (gap := np.abs(given - model.probabilities(pixels)).max()) <= _TOLERANCE:
            raise ValueError(f"its probabilities differ from PyTorch's by {gap:.1g}")
