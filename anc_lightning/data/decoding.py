"""Preprocess slices into arrays that are allocated once, and ordered by content."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.data.augmented import find_augmented
from anc_lightning.data.groups import TIES, find_groups
from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.data.readers.headers import RawSlice
from anc_lightning.data.similarity import signature

# Columns of the catalogue that say how a slice was made and stored, and nothing of what it shows.
METADATA = [
    "width",
    "height",
    "mode",
    "format",
    "site",
    "scanner",
    "kernel",
    "thickness",
    "spacing",
]
_LISTED = ["path", "frame", "label", "patient", "person", "part", "scan", "mask", "mask_frame"]
COLUMNS = [*_LISTED, "digest", *METADATA]


class Decoded(NamedTuple):
    row: dict[str, object]  # of the catalogue
    pixels: NDArray[np.uint8]
    signature: NDArray[np.uint8]
    ties: tuple[str, str]  # slices that share one of these stay in one group


class Slices(NamedTuple):
    catalogue: pd.DataFrame
    pixels: NDArray[np.uint8]
    signatures: NDArray[np.uint8]
    augmented: NDArray[np.intp]


def decode(
    image: RawSlice,
    known: dict[str, object],
    size: int,
    crop: Crop,
    ties: tuple[str, str] = ("", ""),
) -> Decoded:
    """`known` is what the layout says of the slice, which wins over what its file says."""
    pixels = preprocess(image.pixels, size, crop, known["path"])
    return Decoded(facts_of(image) | known, pixels, signature(image.pixels), ties)


def facts_of(image: RawSlice) -> dict[str, object]:
    """The digest of a slice's pixels, and as much of `METADATA` as its file gives."""
    grey = image.pixels
    return {
        "digest": hashlib.sha256(str(grey.shape).encode() + grey.tobytes()).hexdigest()[:32],
        "width": str(grey.shape[1]),
        "height": str(grey.shape[0]),
        **image.metadata,
    }


def collect(slices: Iterable[Decoded], at_most: int) -> Slices:
    """Sort by digest, so that renaming or moving files changes no result, and find the groups."""
    rows: list[list[object]] = []
    arrays: list[NDArray[np.uint8]] = []
    for found in slices:
        if not arrays:
            arrays = [_allocate(at_most, found.pixels), _allocate(at_most, found.signature)]
        arrays[0][len(rows)], arrays[1][len(rows)] = found.pixels, found.signature
        rows.append([*(found.row.get(column, "") for column in COLUMNS), *found.ties])
    catalogue = pd.DataFrame(rows, columns=[*COLUMNS, *TIES])
    catalogue = catalogue.sort_values(["digest", "label"], kind="stable")
    pixels, signatures = (
        _reorder(array[: len(rows)], catalogue.index.tolist()) for array in arrays
    )
    catalogue = catalogue.reset_index(drop=True)
    augmented = find_augmented(catalogue, signatures)
    groups = find_groups(catalogue, signatures, augmented)
    return Slices(catalogue[COLUMNS].assign(group=groups), pixels, signatures, augmented.copies)


def _allocate(count: int, like: NDArray[np.uint8]) -> NDArray[np.uint8]:
    try:
        return np.empty((count, *like.shape), np.uint8)
    except MemoryError as error:
        raise UserError(
            f"{count:,} slices need {count * like.size / 2**30:,.0f} GiB, more than this machine's "
            "memory. Lower protocol.size or dataset.slices."
        ) from error


def _reorder(array: NDArray[np.uint8], order: list[int]) -> NDArray[np.uint8]:
    """`array[order]` in place, since a copy would double the memory."""
    for start in range(len(order)):
        first, here = array[start].copy(), start
        while order[here] != start:
            source, order[here] = order[here], here
            array[here], here = array[source], source
        array[here], order[here] = first, here
    return array
