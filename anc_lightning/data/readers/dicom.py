"""Read DICOM files, single or multi-frame, as upright grey images."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anc_lightning.data.readers.decompression import decompress
from anc_lightning.data.readers.geometry import Grid, Turn, upright_corner
from anc_lightning.data.readers.headers import FrameReader, Header, RawSlice, Series, check_size
from anc_lightning.data.readers.holes import DAMAGED
from anc_lightning.data.readers.pictures import grey
from anc_lightning.data.readers.radiology import ct_slice, millimetres, without_padding
from anc_lightning.data.readers.units import find_units

if TYPE_CHECKING:
    from pydicom import Dataset

_PLANES = ("sagittal", "coronal", "axial")  # by the patient's axis along which they are stacked
_MAX_TILT = np.cos(np.radians(31))  # a gantry tilts by up to 30 degrees

# Most exports break some rule of the standard. What matters to us is an error, not a warning.
warnings.filterwarnings("ignore", module=r"pydicom\.")


def recognises(start: bytes) -> bool:
    # Old exports have no preamble, and begin with an element of group 2 or 8.
    return start[128:132] == b"DICM" or start[:2] in (b"\x02\0", b"\x08\0")


def read_header(path: Path) -> Header:
    file = _read(path, pixels=False)
    frames = _count_frames(file)
    orientation = _orientation(file, 0)
    series = Series(
        study=_text(file, "StudyInstanceUID"),
        uid=_text(file, "SeriesInstanceUID"),
        number=_text(file, "SeriesNumber"),
        description=_text(file, "SeriesDescription"),
        modality=_modality(file),
        image_type="\\".join(_text(file, "ImageType").upper().split("\\")[:3]),
        plane="" if orientation is None else _plane(orientation),
        kernel=_kernel(file, 0),
        body_part=_text(file, "BodyPartExamined"),
        colour=not _text(file, "PhotometricInterpretation").startswith("MONOCHROME"),
    )
    return Header(
        "dicom",
        frames,
        patient=_text(file, "PatientID"),
        site=_text(file, "InstitutionName"),
        series=series,
        positions=tuple(sorted(_positions(file, frames))),
        instance=_number(file, "InstanceNumber") or 0,
        acquisition=_number(file, "AcquisitionNumber") or 0,
        born=_text(file, "PatientBirthDate"),
        issuer=_text(file, "IssuerOfPatientID"),
        grid=_grid(file, 0) if frames else None,
    )


def open_frames(path: Path, turn: Turn | None = None) -> FrameReader:
    file = _read(path, pixels=True)
    frames = _count_frames(file)
    positions = _positions(file, frames)
    order = np.argsort(positions or range(frames), kind="stable").tolist()

    def read(frame: int) -> RawSlice:
        number = order[frame]
        grid = _grid(file, number) or Grid((), Turn())
        image = _read_frame(file, number, turn or grid.turn)
        position = positions[number] if positions else None
        return image._replace(position=position, spacing=grid.spacing[::-1])

    return read


def _read(path: Path, pixels: bool) -> "Dataset":
    from pydicom import dcmread, uid

    file = dcmread(path, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in file.file_meta:
        implicit, _ = file.original_encoding
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        file.file_meta.TransferSyntaxUID = syntax
    return file


def _count_frames(file: "Dataset") -> int:
    """0 for a report, a directory or another object that is not an image."""
    if not file.get("Rows"):
        kind = _sop_class(file)
        if not kind or not len(file) or "Image Storage" in kind:
            raise ValueError("DICOM that is cut short or has lost its image")
        return 0
    frames = max(int(_number(file, "NumberOfFrames") or 1), 1)
    check_size(file.Columns, file.Rows, frames)
    return frames


def _read_frame(file: "Dataset", frame: int, turn: Turn) -> RawSlice:
    from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

    stored, mode = _decode(file, frame), _text(file, "PhotometricInterpretation")
    scale = _group(file, frame, "PixelValueTransformationSequence")
    metadata = _metadata(file, frame)
    if mode == "PALETTE COLOR":
        colours = apply_color_lut(stored, file)[..., :3]
        stored = colours >> 8 if colours.max() > 255 else colours
    if stored.ndim == 3:
        eight_bits = stored >> max(file.BitsStored - 8, 0) if file.SamplesPerPixel > 1 else stored
        return RawSlice(turn.image(grey(Image.fromarray(eight_bits.astype(np.uint8)))), metadata)
    stored = turn.image(stored)
    if scale.get("ModalityLUTSequence"):  # in 16 bits, the table's index may overflow
        values = apply_modality_lut(stored.astype(np.int64), scale).astype(np.float64)
    else:
        slope = _number(scale, "RescaleSlope") or 1.0
        values = stored * slope + (_number(scale, "RescaleIntercept") or 0.0)
    padding = _padding(file, stored)
    is_ct = mode.startswith("MONOCHROME") and _is_hounsfield(file, scale)
    # Converters and anonymisers lose the rescale or the modality, or leave a rescale that is spent.
    may_be_ct = is_ct or (mode == "MONOCHROME2" and _modality(file) in ("", "OT", "SC"))
    if may_be_ct and (units := find_units([np.where(padding, np.nan, values)], is_ct)):
        values, is_ct = units.to_hounsfield(values), True
    image = ct_slice(values, padding, metadata) if is_ct else RawSlice(values, metadata)
    if mode == "MONOCHROME1":  # inverted after the window, as a viewer shows it
        return RawSlice(without_padding(-image.pixels, padding), metadata)
    return image if is_ct else RawSlice(without_padding(values, padding), metadata)


def _decode(file: "Dataset", frame: int) -> NDArray[Any]:
    from pydicom import uid
    from pydicom.pixels.utils import pixel_array

    syntax = file.file_meta.TransferSyntaxUID
    jpeg = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
    try:
        if syntax in (*jpeg, uid.RLELossless):
            return decompress(file, frame)
        if syntax in uid.UncompressedTransferSyntaxes and "PixelData" in file:
            _check_length(file)
        return pixel_array(file, index=frame)
    except AttributeError as error:
        raise ValueError("DICOM that is cut short or has lost its image") from error
    except NotImplementedError as error:
        raise ValueError(f"no decoder here reads {syntax.name}") from error
    except RuntimeError as error:
        raise ValueError(DAMAGED) from error


def _check_length(file: "Dataset") -> None:
    """pydicom takes spare bytes for padding, so a damaged width would shear the image."""
    from pydicom.pixels.utils import get_expected_length

    spare = file.PixelData[get_expected_length(file) :] if _count_frames(file) == 1 else b""
    is_whole_frames = not len(spare) % get_expected_length(file)
    if len(spare) >= min(file.Rows, file.Columns) and len(set(spare)) > 2 and not is_whole_frames:
        raise ValueError(f"it holds more pixels than its header's {file.Columns} x {file.Rows}")


def _is_hounsfield(file: "Dataset", scale: "Dataset") -> bool:
    """Pictures that were wrapped as CT have 8 bits and no rescale, and are already windowed."""
    rescaled = scale.get("ModalityLUTSequence") or _number(scale, "RescaleIntercept")
    return _modality(file) == "CT" and bool(rescaled or file.BitsAllocated > 8)


def _padding(file: "Dataset", stored: NDArray[Any]) -> NDArray[np.bool_]:
    ends = [_number(file, name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    # Writers confuse signed and unsigned here, so the bits are read as the pixels' are.
    values = np.array([end for end in ends if end is not None], np.int64).astype(stored.dtype)
    if not len(values):
        return np.zeros(stored.shape, bool)
    return (stored >= values.min()) & (stored <= values.max())


def _grid(file: "Dataset", frame: int) -> Grid | None:
    """None for a frame that is not axial, which stays as it is stored."""
    orientation = _orientation(file, frame)
    ways = np.eye(3)[:2] if orientation is None else orientation
    normal = np.abs(np.cross(*ways))
    if normal.argmax() != 2:
        return None
    is_swapped = abs(ways[0, 1]) > abs(ways[0, 0])
    axes = (1, 0, 2) if is_swapped else (0, 1, 2)
    turn = Turn(axes, (bool(ways[axes[0], 0] < 0), bool(ways[axes[1], 1] < 0), False))
    lean = float(np.hypot(*normal[:2]) / normal[2])
    grid = Grid((file.Columns, file.Rows, 1), turn, is_bare=orientation is None, lean=lean)
    spacing = []
    with suppress(ValueError):  # no reason to refuse a series that may be left out anyway
        spacing = _numbers(_group(file, frame, "PixelMeasuresSequence"), "PixelSpacing")[::-1]
    if len(spacing) != 2:
        return grid
    grid = grid._replace(spacing=tuple(spacing[axis] for axis in axes[:2]))
    if orientation is None or len(origin := _corner(file, frame)) != 3:
        return grid
    steps = ways * np.array(spacing)[:, None]
    return grid._replace(corner=upright_corner(np.array(origin), steps, grid.shape, turn))


def _corner(file: "Dataset", frame: int) -> list[float]:
    return _numbers(_group(file, frame, "PlanePositionSequence"), "ImagePositionPatient")


def _view(orientation: NDArray[np.float64] | None) -> str:
    """Where rows and columns run, unless to the patient's left and back as usual."""
    if orientation is None:
        return ""
    letters = ("RL", "AP", "FH")
    ends = (letters[(axis := np.abs(way).argmax())][int(way[axis] > 0)] for way in orientation)
    return f";{turn}" if (turn := "".join(ends)) != "LP" else ""


def _metadata(file: "Dataset", frame: int) -> dict[str, str]:
    measures = _group(file, frame, "PixelMeasuresSequence")
    mode = f"{_text(file, 'PhotometricInterpretation')};{_text(file, 'BitsStored')}"
    return {
        "mode": mode + _view(_orientation(file, frame)),
        "format": "DICOM",
        "site": _text(file, "InstitutionName"),
        "scanner": f"{_text(file, 'Manufacturer')} {_text(file, 'ManufacturerModelName')}".strip(),
        "kernel": _kernel(file, frame),
        "thickness": millimetres(_number(measures, "SliceThickness")),
        "spacing": millimetres(_number(measures, "PixelSpacing")),
    }


def _orientation(file: "Dataset", frame: int) -> NDArray[np.float64] | None:
    cosines = _numbers(_group(file, frame, "PlaneOrientationSequence"), "ImageOrientationPatient")
    return np.reshape(cosines, (2, 3)) if len(cosines) == 6 and any(cosines) else None


def _plane(orientation: NDArray[np.float64]) -> str:
    normal = np.abs(np.cross(*orientation))
    return _PLANES[normal.argmax()] if normal.max() >= _MAX_TILT else "oblique"


def _positions(file: "Dataset", frames: int) -> list[float]:
    """Along the stack; towards the head for axial frames. Empty unless every frame has one."""
    orientation = _orientation(file, 0)
    axis = 2 if orientation is None else np.abs(np.cross(*orientation)).argmax()
    corners = [_corner(file, frame) for frame in range(frames)]
    return [corner[axis] for corner in corners] if all(len(c) == 3 for c in corners) else []


def _group(file: "Dataset", frame: int, name: str) -> "Dataset":
    """Where a frame's attributes are: enhanced files keep them in functional groups."""
    own = file.get("PerFrameFunctionalGroupsSequence") or []
    shared = file.get("SharedFunctionalGroupsSequence") or []
    for groups in (*([own[frame]] if frame < len(own) else []), *shared):
        if groups.get(name):
            return groups.get(name)[0]
    return file


def _kernel(file: "Dataset", frame: int) -> str:
    return _text(_group(file, frame, "CTReconstructionSequence"), "ConvolutionKernel")


def _modality(file: "Dataset") -> str:
    return _text(file, "Modality").upper() or ("CT" if "CT Image" in _sop_class(file) else "")


def _sop_class(file: "Dataset") -> str:
    uid = file.file_meta.get("MediaStorageSOPClassUID") or file.get("SOPClassUID")
    return getattr(uid, "name", "")


def _text(file: "Dataset", name: str) -> str:
    """An attribute as DICOM writes it, with a backslash between several values."""
    value = file.get(name)
    if value is None:
        return ""
    values = value if file[name].VM > 1 else [value]
    return "\\".join(" ".join(str(item).split()) for item in values)


def _numbers(file: "Dataset", name: str) -> list[float]:
    # Some writers use their locale's decimal comma.
    return [float(item.replace(",", ".")) for item in _text(file, name).split("\\") if item]


def _number(file: "Dataset", name: str) -> float | None:
    return next(iter(_numbers(file, name)), None)
