"""Find the slices that show nothing."""

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.similarity import part

_LEAST_COHERENCE = 30


def find_blank(signatures: NDArray[np.uint8]) -> NDArray[np.intp]:
    """The rows that are constant, or only noise, inside the scanner's field of view."""
    return np.flatnonzero(part(signatures, "coherence") < _LEAST_COHERENCE)


def find_shown(signatures: NDArray[np.uint8]) -> NDArray[np.intp]:
    """The other rows. Only their looks count: one blank is like the next, whoever was scanned."""
    return np.delete(np.arange(len(signatures)), find_blank(signatures))
