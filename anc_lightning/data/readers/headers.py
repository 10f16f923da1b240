"""What every reader returns, and the limits that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.data.readers.geometry import Grid

MAX_PIXELS = 2**26  # a picture of 8192 x 8192
MAX_FILE_PIXELS = 2**30  # 1024 slices of 1024 x 1024, or 4096 of 512 x 512
MAX_FRAMES = 20_000


class Unreadable(UserError):
    """Files that cannot be read, each as "PATH (cause)", so that many fit in one message."""

    def __init__(self, files: str, over_limit: bool = False) -> None:
        super().__init__(files)
        self.files, self.over_limit = files, over_limit

    def __str__(self) -> str:
        return f"cannot read {self.files}. Replace each such file, or move it elsewhere."


class TooLarge(ValueError):
    """A reader's reason to refuse a file that is past a limit."""


class RawSlice(NamedTuple):
    """An upright grey image before preprocessing, and what its file says of it."""

    pixels: NDArray[Any]  # CT has its lung window
    metadata: dict[str, str]
    hounsfield: bool = False
    unclipped: NDArray[np.float32] | None = None  # Hounsfield units, with padding as air
    position: float | None = None  # mm towards the head
    spacing: tuple[float, ...] = ()  # mm between rows and between columns; empty where unknown


# From a frame's number to its image. Frames are numbered as `load_slices` orders them.
FrameReader = Callable[[int], RawSlice]


@dataclass(frozen=True, slots=True)
class Series:
    """What the DICOM files of one series have in common."""

    study: str
    uid: str
    number: str
    description: str
    modality: str
    image_type: str
    plane: str  # axial, coronal, sagittal or oblique; empty where the file does not say
    kernel: str
    body_part: str
    colour: bool


@dataclass(frozen=True, slots=True)
class Header:
    """What can be known of a file without decoding it."""

    kind: str  # picture, dicom, or a volume's format
    frames: int
    patient: str = ""
    site: str = ""
    series: Series | None = None
    positions: tuple[float, ...] = ()  # of the frames, in mm; empty where unknown
    instance: float = 0
    acquisition: float = 0
    oriented: bool = True  # False for a volume that does not say which way is up
    issuer: str = ""  # of the patient's id
    born: str = ""
    grid: Grid | None = None  # None for a picture, and for DICOM that is not axial


def check_size(width: int, height: int, frames: int = 1) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")
    if frames > MAX_FRAMES or width * height * frames > MAX_FILE_PIXELS:
        raise TooLarge(
            f"{frames:,} slices of {width} x {height} are over the limit of {MAX_FRAMES:,} slices "
            f"or {MAX_FILE_PIXELS:,} pixels"
        )
