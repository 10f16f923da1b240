"""Tell by what it holds that a file among the scans is none: a stray, a scout or a mask."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from anc_lightning.data.readers import has_reader, open_frames
from anc_lightning.data.readers.headers import Header, Unreadable

STRAY = "no kind of image"

# Beside Pillow's. Such a file that cannot be read is a scan that would be lost, so it is an error.
_IMAGES = (
    "dcm dic dicom hdf heic ima img jxl mat mgz mha mhd mnc nhdr nii npy npz nrrd "
    "gz rar tar tgz xz zip zst"
)
_MOST_LABELS = 32  # even a windowed scan has hundreds of greys
_FLAT = 0.8  # the share of a mask's pixels, at the least, that equal their neighbour
_SAMPLES = 9  # slices


def is_stray(path: Path) -> bool:
    """Neither its first bytes nor its name speak of an image. DICOM's names often end in digits."""
    suffix = path.suffix.lower()
    may_be_image = suffix[1:] in _IMAGES.split() or suffix in Image.registered_extensions()
    return suffix[1:].isalpha() and not may_be_image and not has_reader(path)


def objection_to_volume(path: Path, header: Header) -> str:
    """Why a volume is no scan. Empty if it may be one."""
    assert header.grid is not None
    shape = header.grid.turn.shape(header.grid.shape)
    if 20 * min(shape[:2]) < max(shape[:2]):  # a standing picture, cut into axial lines
        return "a scout"
    # Noise keeps a scan from packing as a mask does, which saves unpacking each scan twice.
    if path.suffix.lower() == ".gz" and 4 * path.stat().st_size > math.prod(shape):
        return ""
    try:
        read = open_frames(path)
        images = [read(n) for n in np.unique(np.linspace(0, shape[2] - 1, _SAMPLES).astype(int))]
    except Unreadable:
        return ""  # which is reported when its slices are read
    values = np.stack([image.pixels for image in images])
    is_flat = (values[:, 1:] == values[:, :-1]).mean() >= _FLAT
    is_mask = is_flat and not images[0].hounsfield and len(np.unique(values)) <= _MOST_LABELS
    return "a mask, by its few values" if is_mask else ""
