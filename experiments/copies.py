"""Measure how many copies `predict` misses, and how many slices of other patients it marks.

python experiments/copies.py DATA, where DATA is laid out as ANC_TEST_DATA is.
"""

import io
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from anc_lightning.data.dataset import Dataset, Files, Phantom, load_dataset
from anc_lightning.data.hashes import Hashes
from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.data.similarity import part
from anc_lightning.study.pictures import hash_thumbnails, write_pictures

Grey = NDArray[Any]
Size = tuple[int, int]

SETS = {
    "ucsd-covid-ct": ("ucsd", None),
    "sars-cov-2-ct-128": ("sars_cov_2", None),
    "wuhan-pneumonia": ("auto", "COVID"),
    "radiopaedia": ("auto", "lesion"),
}
# A JPEG quality, and a new size from the old one.
COPIES: dict[str, tuple[int | None, Callable[[Size], Size]]] = {
    "JPEG 75": (75, lambda size: size),
    "JPEG 30": (30, lambda size: size),
    "half size": (None, lambda size: (size[0] // 2, size[1] // 2)),
    "224, JPEG 75": (75, lambda size: (224, 224)),
    "64, JPEG 75": (75, lambda size: (64, 64)),
}
SAMPLE = 250


def saved_again(raw: Grey, quality: int | None, size: Callable[[Size], Size]) -> Grey:
    image, file = Image.fromarray(preprocess(raw, None, Crop(), "")), io.BytesIO()
    image.resize(size(image.size)).save(file, "JPEG" if quality else "BMP", quality=quality)
    return np.asarray(Image.open(file))


def marked(hashes: Hashes, images: Iterable[Grey]) -> NDArray[np.bool_]:
    made = pd.Series([hashes.hash(image) for image in images])
    found = np.zeros(len(made), bool)
    found[made.map(bool)] = list(map(bool, hashes.originals(made[made.map(bool)].tolist())))
    return found


def measure(dataset: Dataset, hashes: Hashes) -> dict[str, int]:
    """Each patient, or group where there are no ids, is compared with all the others."""
    catalogue = dataset.catalogue
    raws = {row: dataset.raw(row) for row in catalogue.sort_values("path").index}
    whose = catalogue.patient.mask(catalogue.patient == "", catalogue.group.astype(str))
    row = {"slices": len(raws), "false marks": 0}
    for own in whose.unique():
        others = (whose != own).to_numpy()
        rest = hashes._replace(digests=hashes.digests[others], bits=hashes.bits[others])
        row["false marks"] += marked(rest, (raws[n] for n in catalogue.index[~others])).sum()
    sample = [raws[n] for n in np.linspace(0, len(raws) - 1, SAMPLE).astype(int)]
    for name, how in COPIES.items():
        row[name] = (~marked(hashes, (saved_again(raw, *how) for raw in sample))).sum()
    return row


def main() -> None:
    sources = {n: (Files(layout, Path(sys.argv[1], n)), p) for n, (layout, p) in SETS.items()}
    rows: dict[tuple[str, str], dict[str, int]] = {}
    for name, (source, positive) in (sources | {"phantom": (Phantom(500, 4, 0), None)}).items():
        with tempfile.TemporaryDirectory() as folder:
            dataset = load_dataset(source, 64, Crop(), positive, Path(folder, "cache"))
            write_pictures(Path(folder), dataset)
            thumbnails = part(dataset.signatures, "thumbnail")
            kinds = {
                "hashes": Hashes.of(dataset.catalogue.digest.tolist(), thumbnails),
                "thumbnails": hash_thumbnails(Path(folder), dataset.catalogue, [(64, Crop())]),
            }
            rows |= {(name, kind): measure(dataset, own) for kind, own in kinds.items() if own}
    print(f"Misses are of {SAMPLE} copies.\n{pd.DataFrame(rows).T.to_string()}")


if __name__ == "__main__":
    main()
