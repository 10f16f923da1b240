"""Decode and preprocess a set of slices once, and keep the result under its content's digest."""

import hashlib
import json
import zipfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.base.files import digest, replacing
from anc_lightning.base.source import source_digest
from anc_lightning.data.pictures import RawSlice, read_picture
from anc_lightning.data.preprocessing import Crop, CropError, preprocess
from anc_lightning.data.similarity import signature


class Decoded(NamedTuple):
    """Arrays with a row for each slice."""

    item: NDArray[np.int64]  # which of the files or patients it came from
    frame: NDArray[np.int64]
    digest: NDArray[np.str_]  # of the grey pixels, before preprocessing
    pixels: NDArray[np.uint8]
    signatures: NDArray[np.uint8]  # what groups are found from, whatever the protocol
    metadata: NDArray[np.bytes_]  # as JSON


def preprocess_item(
    item: int, images: Iterable[RawSlice], size: int, crop: Crop, name: object
) -> list[tuple[Any, ...]]:
    """The rows of `Decoded` for the images of one file or patient."""
    return [
        (
            item,
            frame,
            hashlib.sha256(str(image.shape).encode() + image.tobytes()).hexdigest()[:32],
            preprocess(image, size, crop, name),
            signature(image),
            json.dumps(
                {"width": str(image.shape[1]), "height": str(image.shape[0])} | metadata
            ).encode(),
        )
        for frame, (image, metadata) in enumerate(images)
    ]


def cached(
    folder: Path, key: object, make_rows: Callable[[], Iterable[tuple[Any, ...]]]
) -> Decoded:
    """Load the slices that `key` describes, or make them if they are missing or damaged."""
    path = folder / f"{digest([key, source_digest(__name__)])}.npz"
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
        np.load(file) as arrays,
    ):
        return Decoded(*(arrays[field] for field in Decoded._fields))
    decoded = Decoded(*map(np.array, zip(*make_rows(), strict=True)))
    # The cache only saves time, so a read-only home folder must not stop a study.
    with suppress(OSError), replacing(path) as temporary:
        np.savez(temporary, **decoded._asdict())
    return decoded


def decode_files(files: Sequence[Path], size: int, crop: Crop, cache: Path) -> Decoded:
    """Preprocess every slice of every file. Unreadable files are named together in one error."""
    with ThreadPoolExecutor() as pool:
        contents = list(pool.map(_file_digest, files))
    return cached(cache, [contents, size, crop], partial(_decode, files, size, crop))


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _decode(files: Sequence[Path], size: int, crop: Crop) -> list[tuple[Any, ...]]:
    unreadable: list[str] = []

    def rows(item: int) -> list[tuple[Any, ...]]:
        try:
            return preprocess_item(item, read_picture(files[item]), size, crop, files[item])
        except CropError:
            raise
        except UserError as error:
            unreadable.append(str(error))
            return []

    with ThreadPoolExecutor() as pool:
        decoded = [row for found in pool.map(rows, range(len(files))) for row in found]
    if unreadable:
        raise UserError(
            f"cannot read {first_few(sorted(unreadable), 10)}. "
            "Replace each such file, or move it out of the dataset."
        )
    return decoded
