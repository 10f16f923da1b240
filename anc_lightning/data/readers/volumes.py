"""Read a volume of any format as axial slices in DICOM's usual view, whatever its axis order."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.readers.geometry import Grid, Turn, upright_corner
from anc_lightning.data.readers.headers import FrameReader, Header, RawSlice, check_size
from anc_lightning.data.readers.radiology import ct_slice, millimetres, without_padding
from anc_lightning.data.readers.units import Units, find_units

# A volume names no modality or unit. Only CT in Hounsfield units goes as low as air.
_AIR = -500
_OBLONG = 1.7  # no cropped chest is so much wider than deep
_SAMPLES = 7  # slices from which the units are judged


class Volume(NamedTuple):
    """What a format's module says of a file."""

    format: str
    shape: tuple[int, ...]  # the fastest axis first
    steps: NDArray[np.float64]  # a row for each axis, in DICOM's coordinates
    origin: NDArray[np.float64]
    oriented: bool
    # Whole, since gzip cannot seek; unscaled, since floats would take four times the memory.
    voxels: Callable[[], NDArray[Any]]
    slope: float = 1.0
    intercept: float = 0.0


def read_header(volume: Volume) -> Header:
    grid = _grid(volume)
    frames = grid.turn.shape(grid.shape)[2]
    oriented = volume.oriented and not (grid.is_bare and _is_identity(volume))
    positions = _positions(volume, grid, grid.turn)
    return Header(volume.format, frames, positions=positions, oriented=oriented, grid=grid)


def open_frames(volume: Volume, turn: Turn | None = None) -> FrameReader:
    """`turn` replaces the file's own, for a mask that follows its scan."""
    volume = volume._replace(voxels=cache(volume.voxels))  # the grid may need them too
    grid, stored = _grid(volume), volume.voxels()
    if stored.dtype.kind not in "iuf":
        raise ValueError("its voxels are colours or complex numbers")
    way = turn or grid.turn
    slices = way.volume(stored.reshape(grid.shape, order="F"))

    def scaled(values: NDArray[Any]) -> NDArray[np.float64]:
        return values.astype(np.float64, order="C") * volume.slope + volume.intercept

    numbers = np.unique(np.linspace(0, len(slices) - 1, _SAMPLES + 2)[1:-1].round().astype(int))
    units = find_units([scaled(slices[number]) for number in numbers])
    if not units and scaled(np.array([np.nanmin(slices), np.nanmax(slices)])).min() < _AIR:
        units = Units()
    across, down, thickness = np.linalg.norm(volume.steps, axis=1)[list(way.axes)].tolist()
    if units and grid.is_bare and not across == down != thickness:  # which tells the axis too
        _check_axial(units.to_hounsfield(scaled(_thinned(slices))))
    metadata = {
        "mode": stored.dtype.name,
        "format": volume.format,
        "thickness": millimetres(thickness),
        "spacing": millimetres(across),
    }
    positions = _positions(volume, grid, way)

    def read(frame: int) -> RawSlice:
        values = scaled(slices[frame])
        if units:
            image = ct_slice(units.to_hounsfield(values), ~np.isfinite(values), metadata)
        else:
            image = RawSlice(without_padding(values, ~np.isfinite(values)), metadata)
        return image._replace(position=positions[frame], spacing=(down, across))

    return read


def data_file(header: Path, name: str) -> Path:
    """The file that a header says its voxels are in. It may not lead out of the folder."""
    path = header.parent / name
    if Path(name).name != name or not path.is_file():
        raise ValueError(f"its voxels must be in one file beside it, and {name} is not")
    return path


def _grid(volume: Volume) -> Grid:
    from nibabel.orientations import io_orientation

    if math.prod(volume.shape[3:]) != 1:
        raise ValueError(f"its shape {volume.shape} holds several volumes: save each on its own")
    shape = tuple(map(int, (*volume.shape, 1, 1)[:3]))
    affine = np.eye(4)
    affine[:3, :3] = volume.steps.T
    if np.isnan(ways := io_orientation(affine)).any():
        raise ValueError("its affine matrix has no inverse")
    axes = np.argsort(ways[:, 0])
    turn = Turn(tuple(axes.tolist()), tuple((ways[axes, 1] < 0).tolist()))
    is_diagonal = np.count_nonzero(volume.steps) == np.count_nonzero(volume.steps.diagonal())
    is_bare = not volume.oriented or bool(is_diagonal and not volume.origin.any())
    lengths = np.linalg.norm(volume.steps, axis=1)
    # CT's slices and pixels are square, so this may be an array of (slice, row, column).
    may_be_array = is_bare and 1 < shape[0] != shape[1] == shape[2] and lengths[1] == lengths[2]
    check_size(*(shape[::-1] if may_be_array else turn.shape(shape)))
    if may_be_array and not _is_as_stated(volume, shape):
        turn = Turn((2, 1, 0))
    spacing = lengths[list(turn.axes[:2])]
    corner = upright_corner(volume.origin, volume.steps, shape, turn)
    return Grid(shape, turn, tuple(spacing.tolist()), corner, is_bare)


def _is_as_stated(volume: Volume, shape: tuple[int, ...]) -> bool:
    """Whether the first axis runs across the body, whose sides are more alike than its ends."""
    if not 1 / _OBLONG < shape[0] / shape[1] < _OBLONG:
        return False
    voxels = np.nan_to_num(_thinned(volume.voxels().reshape(shape, order="F")).astype(np.float64))
    first, last = (np.abs(voxels - np.flip(voxels, axis)).mean() for axis in (0, 2))
    return bool(first < last)


def _thinned(voxels: NDArray[Any]) -> NDArray[Any]:
    return voxels[tuple(slice(None, None, max(side // 64, 1)) for side in voxels.shape)]


def _is_identity(volume: Volume) -> bool:
    return np.array_equal(np.abs(volume.steps), np.eye(3))


def _positions(volume: Volume, grid: Grid, turn: Turn) -> tuple[float, ...]:
    step = volume.steps[turn.axes[2]]
    rise = abs(step[2]) or np.linalg.norm(step)
    return tuple((grid.corner[2] + rise * np.arange(grid.shape[turn.axes[2]])).tolist())


def _check_axial(hounsfield: NDArray[np.float64]) -> None:
    """A chest is cut by the first and last slice, and has air at its sides."""
    is_padding = np.ptp(hounsfield, axis=(1, 2)) == 0
    body = hounsfield[~is_padding | is_padding.all()] > _AIR
    ends = [sorted(body.take(end, axis).mean() for end in (0, -1)) for axis in range(3)]
    if ends[0][1] < 0.1 and any(least > max(0.15, 3 * ends[0][1]) for least, _ in ends[1:]):
        raise ValueError(
            "its header has lost the order of its axes, so its slices are not axial: save it with "
            "the scan's own affine matrix"
        )
