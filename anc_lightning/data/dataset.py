"""A dataset: a catalogue of slices with their labels and groups, and their preprocessed pixels."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.files import digest
from anc_lightning.base.source import source_digest
from anc_lightning.data import phantom
from anc_lightning.data.cache import Decoded, cached, decode_files, preprocess_item
from anc_lightning.data.classes import positive_class
from anc_lightning.data.folders import list_class_folders
from anc_lightning.data.groups import find_groups
from anc_lightning.data.pictures import RawSlice, read_picture
from anc_lightning.data.preprocessing import Crop
from anc_lightning.data.ucsd import list_ucsd

LAYOUTS = {"folders": list_class_folders, "ucsd": list_ucsd}
# Columns of the catalogue that say how a slice was made and stored, and nothing of what it shows.
METADATA = ["width", "height", "mode", "format"]


@dataclass(frozen=True)
class Files:
    """Pictures on disk, in one of `LAYOUTS`."""

    layout: str
    root: Path


@dataclass(frozen=True)
class Phantom:
    """Synthetic patients, of whom every other one has lesions."""

    patients: int
    slices: int
    seed: int


@dataclass(frozen=True, eq=False)
class Dataset:
    """`catalogue` has a row per slice: path, frame, label, patient, part, digest, group and
    `METADATA`, as text.

    Rows are ordered by content, so renaming or moving files changes no result.
    """

    catalogue: pd.DataFrame
    pixels: NDArray[np.uint8]
    classes: list[str]
    positive: str | None
    source: Files | Phantom

    @property
    def synthetic(self) -> bool:
        return isinstance(self.source, Phantom)

    @cached_property
    def id(self) -> str:
        # With the metadata, or files saved anew would be served an old control_metadata.
        return digest(self.catalogue[["digest", "label", "group", *METADATA]].to_numpy().tolist())

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    @cached_property
    def labels(self) -> NDArray[np.int64]:
        """Each slice's class, as an index into `classes`."""
        return pd.Index(self.classes).get_indexer(self.catalogue.label).astype(np.int64)

    def raw(self, row: int) -> NDArray[Any]:
        """A slice's grey image before preprocessing, read again from its source."""
        path, frame = self.catalogue.path[row], self.catalogue.frame[row]
        if isinstance(self.source, Phantom):
            return _phantom_slices(self.source, int(path.rpartition("-")[2]))[frame].pixels
        return read_picture(self.source.root / path)[frame].pixels


def load_dataset(
    source: Files | Phantom, size: int, crop: Crop, positive: str | None, cache: Path
) -> Dataset:
    listing = (
        _list_phantom(source)
        if isinstance(source, Phantom)
        else LAYOUTS[source.layout](source.root)
    )
    classes = sorted(set(listing.label))
    positive = positive_class(classes, positive)  # before decoding, which may take a while
    if isinstance(source, Phantom):
        decoded = _draw_phantom(source, size, crop, cache)
    else:
        decoded = decode_files([source.root / path for path in listing.path], size, crop, cache)

    catalogue = listing.reindex(columns=["path", "label", "patient", "part"], fill_value="")
    catalogue = catalogue.iloc[decoded.item].reset_index(drop=True)
    catalogue.insert(1, "frame", decoded.frame)
    catalogue["digest"] = decoded.digest
    metadata = pd.DataFrame(map(json.loads, decoded.metadata))
    catalogue[METADATA] = metadata.reindex(columns=METADATA).fillna("").astype(str)
    order = catalogue.sort_values(["digest", "label"], kind="stable").index.to_numpy()
    catalogue = catalogue.iloc[order].reset_index(drop=True)
    catalogue["group"] = find_groups(catalogue, decoded.signatures[order])
    return Dataset(catalogue, decoded.pixels[order], classes, positive, source)


def _list_phantom(source: Phantom) -> pd.DataFrame:
    patients = [f"synthetic-{number:03}" for number in range(source.patients)]
    labels = [("COVID", "Normal")[number % 2] for number in range(source.patients)]
    return pd.DataFrame({"path": patients, "label": labels, "patient": patients})


def _phantom_slices(source: Phantom, number: int) -> list[RawSlice]:
    images, _ = phantom.draw_patient(source.seed, number, source.slices, number % 2 == 0)
    return [RawSlice(image, {"mode": "L", "format": "synthetic"}) for image in images]


def _draw_phantom(source: Phantom, size: int, crop: Crop, cache: Path) -> Decoded:
    def rows() -> Iterator[tuple[Any, ...]]:
        for number in range(source.patients):
            images = _phantom_slices(source, number)
            yield from preprocess_item(number, images, size, crop, "the phantom")

    return cached(cache, [vars(source), size, crop, source_digest(phantom.__name__)], rows)
