"""The slices that a study keeps, so that its report can be drawn without the data."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from safetensors import numpy

from anc_lightning.base.files import replacing
from anc_lightning.data.dataset import Dataset
from anc_lightning.data.hashes import BITS, Hashes, thumbnail
from anc_lightning.data.preprocessing import Crop
from anc_lightning.data.similarity import part
from anc_lightning.study.store import reading

HASHES = "hashes.safetensors"
_THUMBNAIL_SIDE = 128
_EXAMPLES = 6  # classes
_REWRITE = "Delete it and run train again."


def write_pictures(folder: Path, dataset: Dataset) -> None:
    """Keep the first slice of each class as it was read, and a thumbnail and a hash of each."""
    if not (folder / HASHES).exists():
        uncropped = part(dataset.signatures, "thumbnail")
        write_hashes(folder, Hashes.of(dataset.catalogue.digest.tolist(), uncropped))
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
    return list(_thumbnails(largest, rows))


def _thumbnails(file: Path, rows: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
    with reading(file, _REWRITE), zipfile.ZipFile(file) as archive:
        for row in rows:
            yield np.asarray(Image.open(io.BytesIO(archive.read(f"{row}.jpg")), formats=["JPEG"]))


def write_hashes(folder: Path, hashes: Hashes) -> None:
    with replacing(folder / HASHES) as temporary:
        temporary.write_bytes(numpy.save(hashes._asdict()))


def read_hashes(folder: Path, way_out: str = _REWRITE) -> Hashes | None:
    if not (folder / HASHES).exists():
        return None
    with reading(folder / HASHES, way_out) as file:
        hashes = Hashes(**numpy.load_file(file))
        if hashes.bits.shape != (len(hashes.digests), BITS // 8):
            raise ValueError("it does not have a hash for each slice")
    return hashes


def hash_thumbnails(
    folder: Path, catalogue: pd.DataFrame, framings: Sequence[tuple[int, Crop]]
) -> Hashes | None:
    """For a dataset with no stored hashes. `framings` are its methods' sizes and crops, in order.

    The thumbnails of each size have the crop of its first method. That is in pixels, so it took
    more of a small slice than of a large one: only what it left of every slice is hashed.
    """
    crops = {min(size, _THUMBNAIL_SIDE): crop for size, crop in reversed(framings)}
    files = {side: folder / f"thumbnails-{side:03}.zip" for side in crops}
    if not (side := max((side for side in files if files[side].exists()), default=0)):
        return None
    crop, sizes = crops[side], catalogue[["width", "height"]].to_numpy(np.float64)
    starts, ends = (crop.left, crop.top) / sizes, 1 - (crop.right, crop.bottom) / sizes
    box = np.concatenate([starts.max(0), ends.min(0)])
    if (box[:2] >= box[2:]).any():
        return None
    boxes = (box - np.tile(starts, 2)) / np.tile(ends - starts, 2)
    images = zip(_thumbnails(files[side], catalogue.index), boxes, strict=True)
    small = np.stack([thumbnail(*pair).round().astype(np.uint8) for pair in images])
    return Hashes.of(catalogue.digest.tolist(), small, box.tolist())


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
