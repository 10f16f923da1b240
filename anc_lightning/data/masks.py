"""Read lesion masks, and find the one that belongs to a slice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.data.alignment import Misaligned, check_positions, mask_turn
from anc_lightning.data.finding import HALF_A_VOLUME, reason_to_skip, walk
from anc_lightning.data.readers import open_frames, read_header
from anc_lightning.data.readers.headers import Header
from anc_lightning.data.scans import Scan, ScanSlice
from anc_lightning.data.spelling import fold


class MaskReader:
    """Reads a mask's frames as its scan's slices lie, and keeps the last file open."""

    def __init__(self) -> None:
        self.header = lru_cache(maxsize=2)(read_header)
        self._opened = lru_cache(maxsize=1)(open_frames)

    def count(self, path: Path, scan: Header) -> int:
        mask = self.header(path)
        turn = mask_turn(mask, scan)
        if turn and mask.grid and not mask.series:
            return turn.shape(mask.grid.shape)[2]
        return mask.frames

    def __call__(self, path: Path, frame: int, scan: Header) -> NDArray[np.bool_]:
        """All that is not 0 is lesion."""
        image = self._opened(path, mask_turn(self.header(path), scan))(frame)
        return image.pixels > (127 if image.metadata["format"] == "JPEG" else 0)


def mask_of(
    found: ScanSlice, scan: Scan, path: Path, is_shared: bool, read: MaskReader
) -> tuple[int, NDArray[np.bool_]]:
    """A slice's frame in a mask, and that frame. A mask that a series shares is a volume."""
    header = found.file.header
    frames = scan.frames() if is_shared else [(found.file, n) for n in range(header.frames)]
    positions = [file.header.positions[n] for file, n in frames if file.header.positions]
    try:
        if (count := read.count(path, header)) == (expected := len(frames)):
            check_positions(read.header(path), header, positions)
    except Misaligned as error:
        raise UserError(
            f"the mask {path} does not match its scan {found.file.path}: it {error}. Save it with "
            "the scan's own geometry."
        ) from error
    if count != expected:
        raise UserError(
            f"the mask {path} has {count} slices, and its scan {found.file.path} has {expected}. "
            "Give a mask with a slice for each of the scan's."
        )
    frame = frames.index((found.file, found.frame))
    lesions, shape = read(path, frame, header), found.image.pixels.shape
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
        if reason_to_skip(name) != HALF_A_VOLUME:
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
