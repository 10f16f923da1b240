"""Draw a new slice's heatmap on the image as it was read, and its attention maps beside that."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.preprocessing import Crop, preprocess, put_back
from anc_lightning.explain.overlays import draw_sheet, overlay, tile
from anc_lightning.inference.streaming import NewSlice

Map = NDArray[np.float32]


def draw_heatmap(own: NewSlice, heat: Map, crop: Crop, file: Path) -> None:
    """It has the size of the raw image. What the crop hid from the model stays untinted."""
    grey = preprocess(own.raw, None, Crop(), file)
    overlay(grey, put_back(heat, grey.shape, crop), own.lesions).save(file, compress_level=1)


def draw_attention(
    own: NewSlice, heat: Map, attention: Mapping[str, Map], title: str, file: Path
) -> None:
    """On the slice as the network saw it. Each map is stretched over the range in its caption."""
    pixels = tile(own.pixels)
    columns, captions = [[overlay(pixels, tile(heat))]], [["Grad-CAM", ""]]
    for name, weights in attention.items():
        low, high = weights.min(), weights.max()
        columns.append([overlay(pixels, tile((weights - low) / max(high - low, 1e-6)))])
        captions.append([name, f"weights {low:.2f} to {high:.2f}"])
    draw_sheet(columns, captions, title).save(file, compress_level=1)
