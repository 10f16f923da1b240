"""Where a file's voxels lie in the patient, and how to turn them upright.

Coordinates are DICOM's: millimetres towards the patient's left, back and head.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Turn(NamedTuple):
    """The stored axes that run left, back and up, and whether each runs the other way."""

    axes: tuple[int, ...] = (0, 1, 2)
    flips: tuple[bool, ...] = (False, False, False)

    def shape(self, stored: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(stored[axis] for axis in self.axes)

    def volume(self, stored: NDArray[Any]) -> NDArray[Any]:
        """A view of a stored volume as upright slices: (slice, row, column)."""
        return np.flip(stored.transpose(self.axes), tuple(np.flatnonzero(self.flips))).T

    def image(self, stored: NDArray[Any]) -> NDArray[Any]:
        """The same for one image of rows and columns."""
        return np.ascontiguousarray(self.volume(stored.T[..., None])[0])


class Grid(NamedTuple):
    """A file's voxels as they are stored, the fastest axis first."""

    shape: tuple[int, ...]
    turn: Turn
    spacing: tuple[float, ...] = ()  # between upright columns and rows; empty where unknown
    corner: tuple[float, ...] = ()  # of the first upright slice; empty where unknown
    is_bare: bool = False  # saved from an array, with at most a spacing for its geometry
    lean: float = 0  # the tangent of the gantry's tilt


def upright_corner(
    origin: NDArray[np.float64], steps: NDArray[np.float64], shape: tuple[int, ...], turn: Turn
) -> tuple[float, ...]:
    """Where the voxel lies that a turn puts first. `steps` has a row for each stored axis."""
    flipped = (axis for axis, flip in zip(turn.axes, turn.flips, strict=True) if flip)
    return tuple((origin + sum(steps[axis] * (shape[axis] - 1) for axis in flipped)).tolist())
