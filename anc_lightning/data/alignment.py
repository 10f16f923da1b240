"""Lay a mask on its scan: in space where their headers agree, and else voxel by voxel."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from anc_lightning.data.readers.geometry import Grid, Turn
from anc_lightning.data.readers.headers import Header

_TOLERANCE = 1.5  # pixels, as tools differ on whether a voxel's place is its middle or its corner
# What NIfTI's identity matrix stands for. An array that ITK saved has no flips.
_IDENTITY = Turn(flips=(True, True, False))


class Misaligned(ValueError):
    """Why a mask cannot be laid on its scan."""


def mask_turn(mask: Header, scan: Header) -> Turn | None:
    """How to turn a mask's stored voxels. None where its own header has it right."""
    if not scan.grid:
        return None
    if not mask.grid:  # a picture, drawn on a DICOM image as it is stored
        return scan.grid.turn if scan.series else None
    are_bare = mask.grid.is_bare and scan.grid.is_bare and not scan.series
    if (
        are_bare
        and mask.grid.shape == scan.grid.shape
        and mask.grid.turn.axes != scan.grid.turn.axes
    ):
        return scan.grid.turn  # a lesion has no symmetry to tell its axes by
    if _coincide(mask.grid, scan.grid):
        return None
    if _is_placed(mask.grid) and _is_placed(scan.grid):
        raise Misaligned("lies elsewhere in space, or has another spacing")
    if scan.series:
        return _on_dicom(mask.grid, scan.grid) if mask.grid.is_bare else None
    is_lost = mask.grid.is_bare or scan.grid.is_bare
    return scan.grid.turn if is_lost and mask.grid.shape == scan.grid.shape else None


def check_positions(mask: Header, scan: Header, positions: Sequence[float]) -> None:
    """One end must meet the scan's: tools space the slices of an uneven series evenly."""
    if not (positions and mask.positions and _is_placed(mask.grid) and _is_placed(scan.grid)):
        return
    step = np.ptp(positions) / max(len(positions) - 1, 1)
    if min(abs(mask.positions[end] - positions[end]) for end in (0, -1)) > max(0.75 * step, 1):
        raise Misaligned("covers other slices")


def _coincide(mask: Grid, scan: Grid) -> bool:
    """Within the plane of the slices."""
    if not (mask.corner and scan.corner):
        return False
    apart = np.abs(np.subtract(mask.corner, scan.corner))
    # Where the gantry tilts, a file's corner moves sideways with its height.
    slack = _TOLERANCE * np.array(scan.spacing) + scan.lean * apart[2]
    return np.allclose(mask.spacing, scan.spacing, rtol=0.02) and bool(all(apart[:2] <= slack))


def _is_placed(grid: Grid | None) -> bool:
    return grid is not None and not grid.is_bare and any(grid.corner)


def _on_dicom(mask: Grid, scan: Grid) -> Turn | None:
    """The mask is an array that was made from the files' own rows and columns."""
    orders = [o for o in permutations(range(3)) if Turn(o).shape(mask.shape)[:2] == scan.shape[:2]]
    if mask.turn.axes == (0, 1, 2) and mask.turn not in (Turn(), _IDENTITY):
        return None  # someone chose these directions
    if mask.turn == Turn() or (mask.turn == scan.turn and mask.spacing != (1, 1)):
        order: tuple[int, ...] = (0, 1, 2)
    elif len(orders) == 1:
        order = orders[0]
    elif mask.turn.axes == (2, 1, 0):
        order = mask.turn.axes
    else:
        raise Misaligned("has no geometry to tell its rows from its columns")
    return Turn(scan.turn.shape(order), scan.turn.flips)
