"""The slices that a study keeps, so that its report can be drawn without the data."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anc_lightning.base.files import replacing
from anc_lightning.data.dataset import Dataset
from anc_lightning.study.store import reading

_THUMBNAIL_SIDE = 128
_EXAMPLES = 6  # classes
_REWRITE = "Delete it and run train again."


def write_pictures(folder: Path, dataset: Dataset) -> None:
    """Keep the first slice of each class as it was read, and a thumbnail of every slice."""
    if not (examples := folder / "examples.npz").exists():
        rows = dataset.catalogue.drop_duplicates("label").sort_values("label").index[:_EXAMPLES]
        arrays: dict[str, Any] = {str(row): dataset.raw(row) for row in rows}
        with replacing(examples) as temporary:
            np.savez_compressed(temporary, **arrays)
    side = min(dataset.pixels.shape[-1], _THUMBNAIL_SIDE)
    if not (thumbnails := folder / f"thumbnails-{side:03}.zip").exists():
        with replacing(thumbnails) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for row, pixels in enumerate(dataset.pixels):
                encoded = io.BytesIO()
                Image.fromarray(pixels).resize((side, side)).save(encoded, "JPEG", quality=92)
                archive.writestr(f"{row}.jpg", encoded.getvalue())


def read_examples(folder: Path) -> dict[int, NDArray[Any]]:
    with reading(folder / "examples.npz", _REWRITE) as path, np.load(path) as arrays:
        return {int(row): arrays[row] for row in arrays}


def read_thumbnails(folder: Path, rows: Sequence[int]) -> list[NDArray[np.uint8]]:
    largest = max(folder.glob("thumbnails-*.zip"), default=folder / "thumbnails-128.zip")
    with reading(largest, _REWRITE), zipfile.ZipFile(largest) as archive:
        return [
            np.asarray(Image.open(archive.open(f"{row}.jpg"), formats=["JPEG"])) for row in rows
        ]


class Heatmaps(NamedTuple):
    """How some slices were explained, then arrays with a row for each of them."""

    method: str
    slices: NDArray[np.intp]
    pixels: NDArray[np.uint8]
    heat: NDArray[np.float32]
    lesions: NDArray[np.float32]  # the share of each pixel that a mask covers
    explained: NDArray[np.int64]  # the class whose evidence is shown
    probabilities: NDArray[np.float64]


def write_heatmaps(fit: Path, heatmaps: Heatmaps) -> None:
    arrays: dict[str, Any] = heatmaps._asdict()
    arrays |= {name: arrays[name].astype(np.float16) for name in ("heat", "lesions")}
    np.savez_compressed(fit / "heatmaps.npz", **arrays)


def read_heatmaps(fit: Path) -> Heatmaps | None:
    if not (fit / "heatmaps.npz").exists():
        return None
    with reading(fit / "heatmaps.npz", "Delete it.") as path, np.load(path) as arrays:
        stored = Heatmaps(*(arrays[field] for field in Heatmaps._fields))
    heat, lesions = stored.heat.astype(np.float32), stored.lesions.astype(np.float32)
    return stored._replace(method=str(stored.method), heat=heat, lesions=lesions)
