"""Read and preprocess one file or series, outside any dataset."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.data.preprocessing import as_crop, preprocess
from anc_lightning.data.scans import find_scans, read_scan


def load_slices(
    path: str | PathLike[str], size: int | None = 256, crop: int | Sequence[int] = 0
) -> NDArray[np.uint8]:
    """All the slices of a file, or of a folder's scans, preprocessed: uint8 (N, size, size).

    `size=None` does not resize. `crop` is one number of pixels, or (top, left, bottom, right).
    """
    sides = as_crop(crop)
    scans = find_scans(Path(path))
    slices = [
        preprocess(found.image.pixels, size, sides, found.file.path)
        for scan in scans
        if not scan.left_out
        for found in read_scan(scan, None)[0]
    ]
    if not slices:
        causes = "; ".join(sorted({scan.left_out for scan in scans})) or "no scans"
        raise UserError(f"{path} gives no slices ({causes}). Name a file that holds an image.")
    if len({image.shape for image in slices}) > 1:
        raise UserError(f"the slices of {path} differ in size. Give a size to resize them to.")
    return np.stack(slices)
