"""Time the predict command beside a plain loop, each from its start to its exit. Prints CSV."""

import argparse
import tempfile
from pathlib import Path

from PIL import Image

from anc_lightning.data.phantom import draw_patient
from experiments.benchmark.harness import HERE, Measurements, anc, new_folder, print_medians, python

LAYERS = {256: "blocks.4", 64: "blocks.1"}  # the defaults at these sizes
FIT = ["dataset.patients=8", "dataset.slices=2", "protocol.folds=2", "protocol.epochs=1"]


def pictures(folder: Path, count: int) -> Path:
    """Fifty phantom slices of 256 x 256, over and over."""
    root, images = new_folder(folder), draw_patient(1, 0, min(count, 50), True)[0]
    for number in range(count):
        if number < len(images):
            Image.fromarray(images[number]).save(root / f"{number}.png")
        else:
            (root / f"{number}.png").hardlink_to(root / f"{number % len(images)}.png")
    return root


def measure(folder: Path, sizes: list[int], count: int, rounds: int) -> Measurements:
    one, many = pictures(folder, 1), pictures(folder, count)
    for size in sizes:
        study, export = new_folder(folder), new_folder(folder)
        places = [f"study={study}", f"cache={folder}", "report.page=false", "logger.mode=disabled"]
        anc("train", *FIT, f"protocol.size={size}", *places)
        anc("export", study, "--out", export)
        for _ in range(5):
            cold = anc("predict", export, one, "--out", new_folder(folder))
            yield f"{size} px: one slice (s)", cold.seconds
        for what in ["prediction", "Grad-CAM"] * rounds:
            layer, option = ([LAYERS[size]], ["--heatmaps"]) if what == "Grad-CAM" else ([], [])
            peer = python(HERE / "predicting_peer.py", export, many, new_folder(folder), *layer)
            ours = anc("predict", export, many, "--out", new_folder(folder), *option)
            yield f"{size} px: {what} of {count}: plain loop (s)", peer.seconds
            yield f"{size} px: {what} of {count}: predict (s)", ours.seconds
            yield f"{size} px: {what} of {count}: plain loop / predict", peer.seconds / ours.seconds
            yield f"{size} px: {what} of {count}: peak memory (GB)", ours.gigabytes
    ours = anc("predict", export, pictures(folder, 25 * count), "--out", new_folder(folder))
    yield f"{size} px: prediction of {25 * count}: predict (s)", ours.seconds
    yield f"{size} px: prediction of {25 * count}: peak memory (GB)", ours.gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", choices=list(LAYERS), default=list(LAYERS))
    parser.add_argument("--slices", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        print_medians(measure(Path(name), options.sizes, options.slices, options.rounds))


if __name__ == "__main__":
    main()
