"""Draw heatmaps on slices, alone or on a sheet with captions."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

COLOURS, OUTLINE = "plasma", "#00e5ff"
_TILE, _GAP, _LINE = 176, 6, 18
_MIN_COLUMNS = 4  # room for the title


@cache
def _font() -> ImageFont.FreeTypeFont:
    # Pillow's own font lacks most letters outside ASCII, which class names may have.
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", 13)


@cache
def _palette() -> bytes:
    """A colour-blind-safe colour and an opacity for each of 256 levels of heat."""
    levels = np.linspace(0, 1, 256)
    return matplotlib.colormaps[COLOURS](levels, 0.7 * levels**0.8, bytes=True).tobytes()


def faded(heat: NDArray[np.float32], belief: Any) -> NDArray[np.float32]:
    """Scaled to its own peak, the map of a healthy slice would have a hot spot too."""
    return heat * np.minimum(2 * np.asarray(belief, np.float32), 1)[..., None, None]


def overlay(
    pixels: NDArray[np.uint8], heat: NDArray[np.float32], lesions: NDArray[np.bool_] | None = None
) -> Image.Image:
    """Tint a slice, and outline its lesions. Where there is no heat, it stays as it is."""
    tint = Image.fromarray((heat * 255).astype(np.uint8))
    tint.putpalette(_palette(), "RGBA")
    picture, tint = Image.fromarray(pixels).convert("RGB"), tint.convert("RGBA")
    picture.paste(tint, mask=tint)
    if lesions is not None:
        inside = ndimage.binary_erosion(lesions, iterations=1 + max(lesions.shape) // 600)
        picture.paste(OUTLINE, mask=Image.fromarray(lesions & ~inside))
    return picture


def tile(values: NDArray[Any]) -> NDArray[Any]:
    """A slice or a map at the size that it has on a sheet."""
    return np.asarray(Image.fromarray(values).resize((_TILE, _TILE), Image.Resampling.BILINEAR))


def draw_sheet(
    columns: Sequence[Sequence[Image.Image]], captions: Sequence[Sequence[str]], title: str
) -> Image.Image:
    """Each column's tiles, and beneath them the lines of its caption."""
    step, top = _TILE + _GAP, _LINE + 2 * _GAP
    bottom = top + step * len(columns[0])
    width = max(
        _GAP + step * max(len(columns), _MIN_COLUMNS), 2 * _GAP + int(_font().getlength(title))
    )
    sheet = Image.new("RGB", (width, bottom + _LINE * len(captions[0]) + _GAP), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), title, "black", _font())
    for column, (tiles, lines) in enumerate(zip(columns, captions, strict=True)):
        left = _GAP + column * step
        for row, picture in enumerate(tiles):
            sheet.paste(picture, (left, top + row * step))
        for number, line in enumerate(lines):
            pen.text((left, bottom + number * _LINE), _fitted(line), "black", _font())
    return sheet


def _fitted(line: str) -> str:
    """Shorten the middle of a line that would run into the next column."""
    keep = len(line) // 2
    fitted = line
    while _font().getlength(fitted) > _TILE:
        keep -= 1
        fitted = f"{line[:keep]}…{line[-keep:]}"
    return fitted
