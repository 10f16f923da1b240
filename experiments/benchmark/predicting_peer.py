"""A plain loop over single pictures: Pillow, the network as it was saved, and Captum for Grad-CAM.

usage: predicting_peer.py EXPORT PICTURES OUT [LAYER]. With a layer, it saves an overlay of each.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from anc_lightning.models import ANC


def draw(network: ANC, layer: str, inputs: torch.Tensor, picture: Image.Image) -> Image.Image:
    from captum.attr import LayerAttribution, LayerGradCam
    from matplotlib import colormaps

    coarse = LayerGradCam(network, network.get_submodule(layer)).attribute(
        inputs, 0, relu_attributions=True
    )
    heat = LayerAttribution.interpolate(coarse.detach(), picture.size[::-1], "bilinear")[0, 0]
    colours = colormaps["plasma"]((heat / heat.max().clamp(min=1e-30)).numpy(), bytes=True)
    return Image.blend(picture.convert("RGBA"), Image.fromarray(colours), 0.4).convert("RGB")


def main() -> None:
    export, pictures, out = map(Path, sys.argv[1:4])
    size = json.loads((export / "model.json").read_text())["size"]
    network = ANC(size=size).eval()
    network.load_state_dict(load_file(export / "members/fold0/weights.safetensors"))
    rows = []
    for file in sorted(pictures.iterdir()):
        picture = Image.open(file).convert("L")
        values = np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR), np.float32)
        inputs = torch.from_numpy((values - values.min()) / np.ptp(values))[None, None]
        with torch.no_grad():
            rows.append(f"{file},{network(inputs).softmax(1)[0, 0]}")
        for layer in sys.argv[4:]:
            draw(network, layer, inputs, picture).save(out / file.name, compress_level=1)
    (out / "predictions.csv").write_text("\n".join(rows))


if __name__ == "__main__":
    main()
