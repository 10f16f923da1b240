"""How often a heatmap's peak lies in a lesion, on the held-out slices of a phantom study.

usage: python experiments/heatmap_pointing.py STUDY. Prints CSV, with a row for each fit of `anc`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch.nn import functional

from anc_lightning.data.phantom import SIDE, draw_patient
from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.explain.gradcam import GradCam
from anc_lightning.models import ANC
from anc_lightning.study.store import Study

EXPLAINERS = [GradCam(f"blocks.{block}", wise) for wise in (False, True) for block in (1, 2)]


def pointing(folder: Path, catalogue: pd.DataFrame) -> dict[str, object]:
    config = json.loads((folder / "fit.json").read_text())["config"]
    phantom, size = config["dataset"], config["protocol"]["size"]
    held_out = catalogue.iloc[pd.read_csv(folder / "predictions.csv")["slice"]]
    slices, masks = [], []
    for patient, frame in held_out[held_out.label == "COVID"][["patient", "frame"]].to_numpy():
        number = int(patient.removeprefix("synthetic-"))
        images, lesions = draw_patient(phantom["seed"], number, phantom["slices"], diseased=True)
        slices.append(preprocess(images[frame], size, Crop(), patient))
        masks.append(lesions[frame].ravel())

    network = ANC(size=size).eval()
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    inputs = torch.from_numpy(np.stack(slices))[:, None] / 255
    row: dict[str, object] = {"origin": "synthetic", "fit": folder.name, "slices": len(slices)}
    for explainer in EXPLAINERS:
        heat = explainer(network, inputs, torch.zeros(len(inputs), dtype=torch.long))
        peaks = functional.interpolate(heat[:, None], SIDE, mode="bilinear").flatten(1).argmax(1)
        row[str(explainer)] = np.mean([mask[peak] for mask, peak in zip(masks, peaks, strict=True)])
    return row | {"Random point": np.mean(masks)}


def main() -> None:
    study = Study(Path(sys.argv[1]))
    rows = [
        pointing(study.fit_folder(fit), study.catalogue(split["dataset"]))
        for split_id, split in study.splits.items()
        for method_id, method in study.methods.items()
        if method["label"] == "anc"
        for fit in study.fits(split_id, method_id)
    ]
    print(pd.DataFrame(rows).round(3).to_csv(index=False), end="")


if __name__ == "__main__":
    main()
