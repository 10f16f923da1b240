"""Read lesion masks, and find the one that belongs to a slice."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.data.finding import walk
from anc_lightning.data.readers import open_frames, read_header
from anc_lightning.data.scans import Scan, ScanSlice
from anc_lightning.data.spelling import fold

MaskReader = Callable[[Path, int], NDArray[np.bool_]]


def mask_reader() -> MaskReader:
    """Reads one frame of a mask, and keeps the last file open. All that is not 0 is lesion."""
    opened = lru_cache(maxsize=1)(open_frames)

    def read(path: Path, frame: int) -> NDArray[np.bool_]:
        image = opened(path)(frame)
        return image.pixels > (127 if image.metadata["format"] == "JPEG" else 0)

    return read


def mask_of(
    found: ScanSlice, scan: Scan, path: Path, is_shared: bool, read: MaskReader
) -> tuple[int, NDArray[np.bool_]]:
    """A slice's frame in a mask, and that frame. A mask that a series shares is a volume."""
    frames = scan.frames() if is_shared else [(found.file, found.frame)]
    expected = len(frames) if is_shared else found.file.header.frames
    if (count := read_header(path).frames) != expected:
        raise UserError(
            f"the mask {path} has {count} slices, and its scan {found.file.path} has {expected}. "
            "Give a mask with a slice for each of the scan's."
        )
    frame = frames.index((found.file, found.frame)) if is_shared else found.frame
    lesions, shape = read(path, frame), found.image.pixels.shape
    if lesions.shape != shape:
        raise UserError(
            f"the mask {path} is {lesions.shape[1]} x {lesions.shape[0]}, and its slice "
            f"{found.file.path} is {shape[1]} x {shape[0]}. Give a mask of the slice's size."
        )
    return frame, lesions


def match_masks(folder: Path, files: Sequence[Path]) -> dict[Path, Path]:
    """Each file's mask in `folder`: that of its name, whatever the extension or a `_mask` ending.

    Where files share a name, the mask must lie in subfolders named like its file's.
    """
    if not folder.is_dir():
        raise UserError(f"--masks {folder} is not a folder. Check the path.")
    by_tail = defaultdict(list)
    for name in walk(folder):
        by_tail[_tail(PurePosixPath(name).parts)].append(folder / name)
    owners: dict[Path, Path] = {}
    for file in files:
        whole = _tail(file.absolute().parts)
        tails = (whole[start:] for start in range(len(whole)))
        masks = next((by_tail[tail] for tail in tails if tail in by_tail), [])
        if len(masks := [mask for mask in masks if not mask.samefile(file)]) > 1:
            raise UserError(f"both {masks[0]} and {masks[1]} could be {file}'s mask. Keep one.")
        if masks and owners.setdefault(masks[0], file) != file:
            raise UserError(
                f"the mask {masks[0]} could be that of {owners[masks[0]]} or of {file}. Put it in "
                "subfolders named like its scan's."
            )
    if not owners:
        raise UserError(f"no file in --masks {folder} is named like an input. Rename the masks.")
    return {file: mask for mask, file in owners.items()}


def _tail(parts: Sequence[str]) -> tuple[str, ...]:
    ending = r"([_. -](masks?|seg|segmentation|gt|labels?))?\.[a-z]+(\.gz)?$"
    return (*map(fold, parts[:-1]), re.sub(ending, "", fold(parts[-1])))
