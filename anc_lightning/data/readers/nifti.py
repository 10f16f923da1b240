"""Describe a NIfTI volume: one file or a pair of .hdr and .img, gzipped or not."""

import gzip
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.readers.volumes import Volume, data_file

_GZIP = b"\x1f\x8b"
_TO_DICOM = np.array([-1.0, -1, 1])  # NIfTI's x and y point the other way


def recognises(start: bytes) -> bool:
    return start.startswith(_GZIP) or _magic(start) is not None


def header_of(path: Path) -> Path | None:
    """The header beside a pair's .img, which has no first bytes to be known by."""
    header = _other_half(path, "img", "hdr")
    return header if header != path and header.is_file() else None


def describe(path: Path) -> Volume:
    """nibabel.load would go by the extension."""
    from nibabel import Nifti1Header, Nifti2Header
    from nibabel.arrayproxy import ArrayProxy

    path = header_of(path) or path
    with _open(path) as file:
        if not (magic := _magic(file.read(352))):
            raise ValueError("compressed, and not NIfTI: unpack it first")
        file.seek(0)
        header: Any = (Nifti1Header if magic.endswith(b"1") else Nifti2Header).from_fileobj(file)
    if header.get_data_dtype().kind not in "iuf":
        raise ValueError("its voxels are colours or complex numbers")
    data = path if b"+" in magic else data_file(path, _other_half(path, "hdr", "img").name)

    def voxels() -> NDArray[Any]:
        with _open(data) as file:
            stored = ArrayProxy(file, header, mmap=False).get_unscaled()
            file.read(1)  # gzip checks its sum only at the end
        return stored

    affine, (slope, intercept) = header.get_best_affine(), header.get_slope_inter()
    return Volume(
        "NIfTI",
        header.get_data_shape(),
        affine[:3, :3].T * _TO_DICOM,
        affine[:3, 3] * _TO_DICOM,
        bool(header["sform_code"] or header["qform_code"]),
        voxels,
        slope or 1.0,
        intercept or 0.0,
    )


def _magic(start: bytes) -> bytes | None:
    if start[344:348] in (b"n+1\0", b"ni1\0"):
        return start[344:347]
    return start[4:7] if start[4:8] in (b"n+2\0", b"ni2\0") else None


def _other_half(path: Path, this: str, other: str) -> Path:
    name = re.sub(rf"\.{this}(?=(\.gz)?$)", f".{other}", path.name)
    return path.with_name(re.sub(rf"\.{this.upper()}$", f".{other.upper()}", name))


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        compressed = file.read(2) == _GZIP
    return gzip.open(path) if compressed else path.open("rb")
