"""Read PNG, JPEG, TIFF and BMP files as upright grey images, at their own depth."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from anc_lightning.base.errors import UserError, first_line

FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
MAX_PIXELS = 2**26  # a picture of 8192 x 8192
MAX_FILE_PIXELS = 2**29  # 2048 pages of 512 x 512


class RawSlice(NamedTuple):
    """A grey image before preprocessing, and what its file says of it."""

    pixels: NDArray[Any]
    metadata: dict[str, str]


def read_picture(path: Path) -> list[RawSlice]:
    """Every page of a TIFF, or the one image of another format, whatever the extension says."""
    try:
        with Image.open(path, formats=FORMATS) as picture:
            count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
            if count * picture.width * picture.height > MAX_FILE_PIXELS:
                raise ValueError(f"its pages hold over {MAX_FILE_PIXELS:,} pixels")
            pages = ImageSequence.Iterator(picture)
            return [_read_page(pages[page]) for page in range(count)]
    except UnidentifiedImageError as error:
        raise UserError(f"{path} (not a PNG, JPEG, TIFF or BMP picture)") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged files
        raise UserError(f"{path} ({first_line(error)})") from error


def _read_page(page: Image.Image) -> RawSlice:
    return RawSlice(_grey(page), {"mode": page.mode, "format": str(page.format)})


def _grey(page: Image.Image) -> NDArray[Any]:
    if page.width * page.height > MAX_PIXELS:
        raise ValueError(f"{page.width} x {page.height} is over {MAX_PIXELS:,} pixels")
    upright = ImageOps.exif_transpose(page)
    # convert("L") would clip anything deeper than 8 bits to white.
    if not upright.mode.startswith(("I", "F")):
        upright.info.pop("transparency", None)  # alpha is ignored, and Pillow need not warn of it
        upright = upright.convert("L")
    pixels = np.asarray(upright)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("some pixels are NaN or infinite")
    return pixels
