"""Read NIfTI volumes as axial slices in DICOM's usual view, whatever the stored axis order."""

import gzip
import math
from pathlib import Path
from typing import IO, Any

import numpy as np

from anc_lightning.data.readers.headers import FrameReader, Header, RawSlice, check_size
from anc_lightning.data.readers.radiology import lung_window, millimetres, without_padding

_GZIP = b"\x1f\x8b"
# NIfTI names no modality or unit. Only CT in Hounsfield units goes as low as air.
_AIR = -500


def recognises(start: bytes) -> bool:
    return start.startswith(_GZIP) or _version(start) is not None


def read_header(path: Path) -> Header:
    with _open(path) as file:
        image = _load(file)
        _, (_, _, frames) = _layout(image)
    oriented = bool(image.header["sform_code"] or image.header["qform_code"])
    return Header("nifti", frames, oriented=oriented)


def open_frames(path: Path) -> FrameReader:
    from nibabel.orientations import apply_orientation

    with _open(path) as file:
        image = _load(file)
        turn, _ = _layout(image)
        # Whole, since gzip cannot seek; unscaled, since floats would take four times the memory.
        stored = image.dataobj.get_unscaled()
    volume = apply_orientation(stored.reshape(_shape(image), order="F"), turn)
    slope, intercept = float(image.dataobj.slope), float(image.dataobj.inter)
    ends = np.array([np.nanmin(volume), np.nanmax(volume)], np.float64) * slope + intercept
    hounsfield = bool(ends.min() < _AIR)
    spacing, _, thickness = np.linalg.norm(image.affine[:3, :3], axis=0)[np.argsort(turn[:, 0])]
    metadata = {
        "mode": stored.dtype.name,
        "format": "NIfTI",
        "thickness": millimetres(thickness),
        "spacing": millimetres(spacing),
    }

    def read(frame: int) -> RawSlice:
        values = volume[:, :, frame].T.astype(np.float64, order="C") * slope + intercept
        prepare = lung_window if hounsfield else without_padding
        return RawSlice(prepare(values, ~np.isfinite(values)), metadata, hounsfield)

    return read


def _version(start: bytes) -> int | None:
    return 1 if start[344:347] == b"n+1" else 2 if start[4:7] == b"n+2" else None


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        compressed = file.read(2) == _GZIP
    return gzip.open(path) if compressed else path.open("rb")


def _load(file: Any) -> Any:
    """nibabel.load would go by the extension."""
    from nibabel import Nifti1Image, Nifti2Image

    version = _version(file.read(352))
    if version is None:
        raise ValueError("compressed, and not NIfTI: unpack it first")
    file.seek(0)
    return (Nifti1Image if version == 1 else Nifti2Image).from_stream(file)


def _shape(image: Any) -> tuple[int, ...]:
    if math.prod(image.shape[3:]) != 1:
        raise ValueError(f"its shape {image.shape} holds several volumes: save each on its own")
    if image.get_data_dtype().kind not in "iuf":
        raise ValueError("its voxels are colours or complex numbers")
    return (*image.shape, 1, 1)[:3]


def _layout(image: Any) -> tuple[Any, list[int]]:
    """How to make the axes run to the patient's left, back and head, and the shape after that."""
    from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform

    stored = io_orientation(image.affine)
    if np.isnan(stored).any():
        raise ValueError("its affine matrix has no inverse")
    turn = ornt_transform(stored, axcodes2ornt("LPS"))
    shape = [int(_shape(image)[axis]) for axis in np.argsort(turn[:, 0])]
    check_size(*shape)
    return turn, shape
