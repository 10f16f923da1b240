"""What the formats share, so that one scan gives the same slices in each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.readers.headers import RawSlice

LUNG_WINDOW = _LOW, _HIGH = -1350.0, 150.0  # centre -600, width 1500


def ct_slice(
    values: NDArray[Any], padding: NDArray[np.bool_], metadata: dict[str, str]
) -> RawSlice:
    """Window Hounsfield units. Nothing real lies under the window, so that is padding too."""
    impossible = ~(values >= _LOW)
    air = values[~impossible].min(initial=_HIGH)
    unclipped = np.where(padding | impossible, air, values).astype(np.float32)
    return RawSlice(unclipped.clip(max=_HIGH), metadata, True, unclipped)


def without_padding(values: NDArray[Any], padding: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Give padding the darkest real value, so that it has no say in the stretch."""
    padding = padding | ~np.isfinite(values)
    darkest = 0 if padding.all() else values[~padding].min()
    return np.where(padding, darkest, values).astype(np.float32)


def millimetres(value: float | None) -> str:
    """Rounded, so that a decimal string and a float32 of it read alike."""
    return f"{value:.4g}" if value else ""
