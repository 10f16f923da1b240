"""Read PNG, JPEG, TIFF and BMP files as upright grey images, at their own depth."""

import io
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from anc_lightning.data.readers.headers import (
    MAX_PIXELS,
    FrameReader,
    Header,
    RawSlice,
    TooLarge,
    check_size,
)

FORMATS = ("PNG", "JPEG", "TIFF", "BMP")

# Our own limit is lower than Pillow's, and is reported as an error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def recognises(start: bytes) -> bool:
    return start.startswith((b"\x89PNG", b"\xff\xd8\xff", b"II*", b"II+", b"MM\0", b"BM"))


def read_header(path: Path) -> Header:
    """Every page of a TIFF is a frame. Another format has one, even if it is animated."""
    with _open(path) as picture:
        frames = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
        check_size(*picture.size, frames)
    return Header("picture", frames)


def open_frames(path: Path) -> FrameReader:
    picture = _open(io.BytesIO(path.read_bytes()))  # which leaves no file to close

    def read(frame: int) -> RawSlice:
        picture.seek(frame)
        check_size(*picture.size)  # pages may differ
        return RawSlice(grey(picture), {"mode": picture.mode, "format": str(picture.format)})

    return read


def grey(page: Image.Image) -> NDArray[Any]:
    upright = ImageOps.exif_transpose(page)
    # convert("L") would clip anything deeper than 8 bits to white.
    if not upright.mode.startswith(("I", "F")):
        upright.info.pop("transparency", None)  # alpha is ignored, and Pillow need not warn of it
        upright = upright.convert("L")
    pixels = np.asarray(upright)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("some pixels are NaN or infinite")
    return pixels


def _open(source: Path | IO[bytes]) -> Image.Image:
    try:
        return Image.open(source, formats=FORMATS)
    except UnidentifiedImageError as error:
        raise ValueError("a damaged picture") from error
    except Image.DecompressionBombError as error:
        raise TooLarge(f"over the limit of {MAX_PIXELS:,} pixels") from error
