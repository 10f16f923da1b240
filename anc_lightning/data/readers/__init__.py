"""A reader per format. A file's first bytes choose it, whatever the extension says."""

import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from anc_lightning.base.errors import first_line
from anc_lightning.data.readers import dicom, metaimage, nifti, nrrd, pictures, volumes
from anc_lightning.data.readers.geometry import Turn
from anc_lightning.data.readers.headers import (
    FrameReader,
    Header,
    RawSlice,
    TooLarge,
    Unreadable,
)

_FORMATS = "PNG, JPEG, TIFF, BMP, DICOM, NIfTI, NRRD or MetaImage"
_VOLUMES = (nrrd, nifti, metaimage)
_IMPORTING = threading.Lock()  # files are read on threads


def read_header(path: Path) -> Header:
    """Describe a file and check it against the limits, without decoding its pixels."""
    with _blaming(path):
        reader = _reader(path)
        if reader in _VOLUMES:
            return volumes.read_header(reader.describe(path))
        return reader.read_header(path)


def open_frames(path: Path, turn: Turn | None = None) -> FrameReader:
    """A function that decodes any one frame of a file. `turn` replaces the file's own."""

    def read(frame: int) -> RawSlice:
        with _blaming(path):
            return read_frame(frame)

    with _blaming(path):
        reader = _reader(path)
        if reader in _VOLUMES:
            read_frame = volumes.open_frames(reader.describe(path), turn)
        else:
            read_frame = reader.open_frames(path, turn)
    return read


def has_reader(path: Path) -> bool:
    """Whether a file begins as one of the formats does. One that cannot be opened may."""
    try:
        with suppress(OSError):
            _reader(path)
    except ValueError:
        return False
    return True


def _reader(path: Path) -> ModuleType:
    with path.open("rb") as file:
        start = file.read(352)
    is_pair = start[128:132] != b"DICM" and nifti.header_of(path)
    for reader in (nifti,) if is_pair else (dicom, pictures, *_VOLUMES):
        if is_pair or reader.recognises(start):
            if reader is not pictures:  # nibabel imports pydicom too, which imports gdcm
                with _IMPORTING:
                    _import_gdcm()
            return reader
    if start.startswith(b"PK"):
        raise ValueError("an archive, which must be unpacked first")
    raise ValueError(f"not a {_FORMATS} file" if start else "empty")


@cache
def _import_gdcm() -> None:
    """It tries Python 2's module `dl`, and breaks on a user's folder or file of that name."""
    users = sys.modules.get("dl")
    sys.modules["dl"] = None  # type: ignore[assignment]  # which makes its import fail
    try:
        with suppress(ImportError):  # pydicom says so, if a file needs it
            importlib.import_module("gdcm")
    finally:
        del sys.modules["dl"]
        if users:
            sys.modules["dl"] = users


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # decoders raise many types on damaged files
        raise Unreadable(f"{path} ({first_line(error)})", isinstance(error, TooLarge)) from error
