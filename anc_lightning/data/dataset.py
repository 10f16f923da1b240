"""A dataset: a catalogue of slices with their labels and groups, and their preprocessed pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.base.files import digest
from anc_lightning.data.archives import locate
from anc_lightning.data.building import read_files
from anc_lightning.data.cache import Contents, cached
from anc_lightning.data.classes import positive_class
from anc_lightning.data.decoding import METADATA, Decoded, collect, decode
from anc_lightning.data.layouts.listing import Files
from anc_lightning.data.masks import MaskReader
from anc_lightning.data.phantom import draw_patient
from anc_lightning.data.preprocessing import Crop
from anc_lightning.data.readers import open_frames
from anc_lightning.data.readers.headers import RawSlice
from anc_lightning.data.selection import Choice

__all__ = ["METADATA", "Dataset", "Files", "Phantom", "load_dataset"]

_PHANTOM_CLASSES = ["COVID", "Normal"]

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Phantom:
    """Synthetic patients, of whom every other one has lesions."""

    patients: int
    slices: int
    seed: int


@dataclass(frozen=True, eq=False)
class Dataset:
    """`catalogue` has a row per slice: frame and group as numbers, and as text (empty where
    unknown) path, label, patient, person, part, scan, mask, mask_frame, digest and `METADATA`.

    Rows are ordered by content, so renaming or moving files changes no result.
    """

    catalogue: pd.DataFrame
    pixels: NDArray[np.uint8]
    signatures: NDArray[np.uint8]  # what groups are found from, whatever the protocol
    augmented: NDArray[np.intp]  # each slice's set of mirrored or turned copies, slow to find again
    classes: list[str]
    positive: str | None
    source: Files | Phantom
    choices: pd.DataFrame  # a `Choice` for each series or volume taken, and all that was left out
    notes: list[str]  # sentences for the user, some of which name patients or files
    base: Path
    cache: Path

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

    def file(self, path: str) -> Path:
        """Where a `path` or `mask` of the catalogue is on disk."""
        return locate(self.base, path, self.cache)

    def raw(self, row: int) -> NDArray[Any]:
        """A slice's grey image before preprocessing, read again. CT has its lung window."""
        path, frame = self.catalogue.path[row], int(self.catalogue.frame[row])
        if isinstance(self.source, Phantom):
            return _patient(self.source, path)[0][frame]
        return open_frames(self.file(path))(frame).pixels

    def lesions(self, rows: Sequence[int] | NDArray[np.intp]) -> Iterator[tuple[int, Mask]]:
        """Those of the rows whose mask shows a lesion, a file at a time, each with its raw mask."""
        slices, read = self.catalogue.iloc[rows].sort_values(["mask", "path"]), MaskReader()
        for own in slices.itertuples():
            if isinstance(self.source, Phantom) and own.label == _PHANTOM_CLASSES[0]:
                mask = np.unpackbits(_packed_masks(self.source, own.path)[own.frame], 1) > 0
            elif own.mask:
                scan = read.header(self.file(own.path))
                mask = read(self.file(own.mask), int(own.mask_frame), scan)
            else:
                continue
            if mask.any():
                yield own.Index, mask


def load_dataset(
    source: Files | Phantom, size: int, crop: Crop, positive: str | None, cache: Path
) -> Dataset:
    if isinstance(source, Phantom):
        positive_class(_PHANTOM_CLASSES, positive)
        contents = cached(cache, [repr(source), size, crop], partial(_draw, source, size, crop))
    else:
        if cache.resolve().is_relative_to(source.root.resolve()):
            raise UserError(
                f"the cache {cache} lies inside dataset.path {source.root}. Set cache=FOLDER to a "
                "folder outside it."
            )
        table = source.table and source.table.absolute()
        key = [repr(replace(source, root=source.root.absolute(), table=table)), size, crop]
        contents = cached(cache, key, partial(read_files, source, size, crop, positive, cache))
    classes = sorted(set(contents.slices.catalogue.label))
    return Dataset(
        *contents.slices,
        classes,
        positive_class(classes, positive),
        source,
        pd.DataFrame(contents.choices, columns=Choice._fields).astype(
            {"slices": int, "taken": bool}
        ),
        contents.notes,
        Path(contents.base),
        cache,
    )


def _patient(source: Phantom, name: str) -> tuple[NDArray[np.uint8], Mask]:
    number = int(name.rpartition("-")[2])
    return draw_patient(source.seed, number, source.slices, number % 2 == 0)


@lru_cache(maxsize=64)  # every method of a sweep asks for them
def _packed_masks(source: Phantom, name: str) -> NDArray[np.uint8]:
    return np.packbits(_patient(source, name)[1], 2)


def _draw(source: Phantom, size: int, crop: Crop) -> Contents:
    def slices() -> Iterator[Decoded]:
        for number in range(source.patients):
            name, label = f"synthetic-{number:03}", _PHANTOM_CLASSES[number % 2]
            for frame, image in enumerate(_patient(source, name)[0]):
                known = {"path": name, "frame": frame, "label": label, "patient": name}
                yield decode(
                    RawSlice(image, {"mode": "L", "format": "synthetic"}), known, size, crop
                )

    return Contents(collect(slices(), source.patients * source.slices), [], [], "", {})
