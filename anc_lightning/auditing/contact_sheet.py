"""Choose the slices that a person should look at before training, the oddest first."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data import lung_mask
from anc_lightning.data.typical import fit_typical, looks

SHOWN, ODDEST = 200, 100
_AT_ONCE = 1000  # slices whose looks are measured


class Print(NamedTuple):
    row: int
    lungs: NDArray[np.bool_]


def contact_sheet(pixels: NDArray[np.uint8], groups: NDArray[np.int64]) -> list[Print]:
    """The oddest slices, and an even sample of the rest. Those with no lungs lead."""
    typical = fit_typical(pixels, np.arange(len(pixels)), groups)
    starts = range(0, len(pixels), _AT_ONCE)
    oddness = np.concatenate([typical.distance(looks(pixels[n : n + _AT_ONCE])) for n in starts])
    rows = np.argsort(-oddness, kind="stable")
    if len(rows) > SHOWN:
        rest = np.linspace(ODDEST, len(rows) - 1, SHOWN - ODDEST).round().astype(int)
        rows = np.concatenate([rows[:ODDEST], rows[rest]])
    prints = [Print(int(row), lung_mask(pixels[row])) for row in rows]
    return sorted(prints, key=lambda one: bool(one.lungs.any()))
