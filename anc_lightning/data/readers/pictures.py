"""Read PNG, JPEG, TIFF and BMP files as upright grey images, at their own depth."""

import io
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from anc_lightning.data.readers.geometry import Turn
from anc_lightning.data.readers.headers import (
    MAX_PIXELS,
    FrameReader,
    Header,
    RawSlice,
    TooLarge,
    check_size,
)
from anc_lightning.data.readers.holes import refuse_holes
from anc_lightning.data.readers.radiology import ct_slice
from anc_lightning.data.readers.units import find_picture_units

FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_ORIENTATION = ExifTags.Base.Orientation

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


def open_frames(path: Path, turn: Turn | None = None) -> FrameReader:
    data = path.read_bytes()
    picture = _open(io.BytesIO(data))  # which leaves no file to close
    if data.startswith(b"\xff\xd8"):
        refuse_holes(data)

    def read(frame: int) -> RawSlice:
        picture.seek(frame)
        check_size(*picture.size)  # pages may differ
        is_cut = picture.mode.startswith("RGB") and _has_16_bits(picture, data)
        pixels = grey(picture)
        metadata = {"mode": picture.mode, "format": str(picture.format)}
        if is_cut and (deep := _deep_grey(data, frame)) is not None:
            whole = Image.fromarray(deep)
            whole.getexif().update({_ORIENTATION: picture.getexif().get(_ORIENTATION, 1)})
            pixels = grey(whole)
        if turn:
            pixels = turn.image(pixels)
        if pixels.itemsize > 1 and (units := find_picture_units(pixels)):
            return ct_slice(units.to_hounsfield(pixels), np.zeros(pixels.shape, bool), metadata)
        return RawSlice(pixels, metadata)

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


def _has_16_bits(picture: Image.Image, data: bytes) -> bool:
    if picture.format == "TIFF":
        return picture.getexif().get(ExifTags.Base.BitsPerSample, ())[:1] == (16,)
    return picture.format == "PNG" and data[24] == 16


def _deep_grey(data: bytes, frame: int) -> NDArray[Any] | None:
    """Grey saved as 16-bit colour, of which Pillow keeps the high byte. None if that will do."""
    import cv2

    encoded = np.frombuffer(data, np.uint8)
    _, (page,) = cv2.imdecodemulti(encoded, cv2.IMREAD_UNCHANGED, range=(frame, frame + 1))
    deep = np.ascontiguousarray(page[..., 0], np.uint16)
    high, low = np.divmod(deep, 256)
    is_whole = np.ptp(high) >= 128 or not low.any() or np.array_equal(low, high)
    if (page[..., :3] != deep[..., None]).any() or (is_whole and not find_picture_units(deep)):
        return None
    return deep


def _open(source: Path | IO[bytes]) -> Image.Image:
    try:
        return Image.open(source, formats=FORMATS)
    except UnidentifiedImageError as error:
        raise ValueError("a damaged picture") from error
    except Image.DecompressionBombError as error:
        raise TooLarge(f"over the limit of {MAX_PIXELS:,} pixels") from error
