"""Measure `lung_mask` against published masks, count its failures, and time it.

python experiments/lungs.py DATA, where DATA is laid out as ANC_TEST_DATA is, writes lungs.csv.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from anc_lightning.data import load_slices, lung_mask

# The scans of radiopaedia on which the constants were chosen.
DEVELOPMENT = ["radiopaedia-1", "radiopaedia-3", "radiopaedia-5"]
WITHOUT_MASKS = {
    "ucsd-covid-ct": "Images-processed/*/*",
    "sars-cov-2-ct-128": "*/*.png",
    "wuhan-pneumonia": "*/*/*.jpg",
    "covid-ct-md": "*/*",
    "whole-scan": "*.nii.gz",
}


def read_mask(file: Path) -> NDArray[np.bool_]:
    return np.asarray(Image.open(file).convert("L")) > 0


def score(image: Path, lesions: Path | None, lungs: Path | None) -> Iterator[dict[str, float]]:
    for pixels in load_slices(image, size=None):
        found = lung_mask(pixels)
        row = {"empty": float(not found.any()), "dice": np.nan, "lesion": 0, "kept": 0}
        if lesions:
            lesion = read_mask(lesions)
            row |= {"lesion": lesion.sum(), "kept": (lesion & found).sum()}
        if lungs:
            true = read_mask(lungs)
            total = found.sum() + true.sum()
            row["dice"] = 2 * (found & true).sum() / total if total else 1
        yield row


def score_table(folder: Path) -> pd.DataFrame:
    (table,) = folder.glob("*.csv")
    return pd.DataFrame(
        {"patient": row.patient, **scores}
        for row in pd.read_csv(table).itertuples()
        for scores in score(folder / row.path, folder / row.mask, folder / row.lung_mask)
    )


def summary(slices: pd.DataFrame) -> dict[str, float]:
    """Dice is a mean over slices. Lesion pixels are pooled, so large lesions count for more."""
    return {
        "slices": len(slices),
        "empty": int(slices["empty"].sum()),
        "mean_dice": slices.dice.mean(),
        "lesion_kept": slices.kept.sum() / (slices.lesion.sum() or np.nan),
    }


def slices_a_second(folder: Path) -> float:
    """At 512 x 512, in seconds of CPU time."""
    cv2.setNumThreads(1)
    slices = [load_slices(file, size=512)[0] for file in sorted(folder.iterdir())]
    start = time.process_time()
    for pixels in slices:
        lung_mask(pixels)
    return len(slices) / (time.process_time() - start)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    data = Path(sys.argv[1])
    radiopaedia = score_table(data / "radiopaedia")
    developed = radiopaedia.patient.isin(DEVELOPMENT)
    sets = {
        "radiopaedia": radiopaedia,
        "radiopaedia, development": radiopaedia[developed],
        "radiopaedia, other scans": radiopaedia[~developed],
        "coronacases": score_table(data / "coronacases"),
        "medseg-lesions": pd.DataFrame(
            row
            for file in sorted(data.glob("medseg-lesions/images/*"))
            for row in score(file, file.parents[1] / "masks" / file.name, None)
        ),
    }
    for name, pattern in WITHOUT_MASKS.items():
        files = sorted((data / name).glob(pattern))
        sets[name] = pd.DataFrame(row for file in files for row in score(file, None, None))
    rows = {name: summary(slices) for name, slices in sets.items()}
    rows["radiopaedia"]["slices_a_second"] = round(slices_a_second(data / "radiopaedia/images"))
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("set").round(4)
    table.to_csv(Path(__file__).with_suffix(".csv"))
    print(table.to_string())


if __name__ == "__main__":
    main()
