"""Draw slices beside their heatmaps, with captions."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

COLOURS = "plasma"
_TILE, _GAP, _LINE = 176, 6, 18
_MIN_COLUMNS = 4  # room for the title


@cache
def _font() -> ImageFont.FreeTypeFont:
    # Pillow's own font lacks most letters outside ASCII, which class names may have.
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", 13)


def overlay(pixels: NDArray[np.uint8], heat: NDArray[np.float32]) -> Image.Image:
    """Tint a slice in a colour-blind-safe map. Where there is no heat, it stays as it is."""
    colours = matplotlib.colormaps[COLOURS](heat)[..., :3] * 255
    opacity = 0.7 * heat[..., None] ** 0.8
    return Image.fromarray((pixels[..., None] * (1 - opacity) + colours * opacity).astype(np.uint8))


def draw_sheet(
    pixels: NDArray[np.uint8],
    heat: NDArray[np.float32],
    captions: Sequence[Sequence[str]],
    title: str,
) -> Image.Image:
    """A column for each slice: the slice, its overlay, and the lines of its caption."""
    step, top = _TILE + _GAP, _LINE + 2 * _GAP
    width = max(
        _GAP + step * max(len(pixels), _MIN_COLUMNS), 2 * _GAP + int(_font().getlength(title))
    )
    sheet = Image.new("RGB", (width, top + 2 * step + _LINE * len(captions[0]) + _GAP), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), title, "black", _font())
    for column, (image, heatmap, lines) in enumerate(zip(pixels, heat, captions, strict=True)):
        left = _GAP + column * step
        for row, tile in enumerate([Image.fromarray(image), overlay(image, heatmap)]):
            sheet.paste(
                tile.resize((_TILE, _TILE), Image.Resampling.BICUBIC), (left, top + row * step)
            )
        for number, line in enumerate(lines):
            pen.text((left, top + 2 * step + number * _LINE), _fitted(line), "black", _font())
    return sheet


def _fitted(line: str) -> str:
    """Shorten the middle of a line that would run into the next column."""
    keep = len(line) // 2
    fitted = line
    while _font().getlength(fitted) > _TILE:
        keep -= 1
        fitted = f"{line[:keep]}…{line[-keep:]}"
    return fitted
