"""Describe a MetaImage volume: lines of `Key = value`, then voxels (.mha) or their file (.mhd)."""

import math
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.readers.volumes import Volume, data_file

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items()}
_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}
_MAX_HEADER = 2**20


def recognises(start: bytes) -> bool:
    return bool(re.search(rb"(?m)^(ObjectType *= *Image|NDims *= *\d)", start))


def describe(path: Path) -> Volume:
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER)
    if not (last := re.search(rb"(?m)^ElementDataFile *=.*\n?", start)):
        raise ValueError("MetaImage that is cut short")
    text = start[: last.end()].decode(errors="replace")
    lines = (line.partition("=") for line in text.splitlines())
    header = {key.strip(): value.strip() for key, _, value in lines}

    def numbers(*names: str) -> list[float]:
        return [float(n) for n in next((header[n] for n in names if n in header), "").split()]

    def is_set(*names: str) -> bool:
        return any(header.get(name, "").lower() == "true" for name in names)

    shape = tuple(map(int, numbers("DimSize")))
    code = _TYPES.get(header.get("ElementType", "").removeprefix("MET_"))
    if not code or not shape or numbers("ElementNumberOfChannels") not in ([], [1]):
        raise ValueError("MetaImage that is not a grey volume")
    is_big = is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    dtype = np.dtype((">" if is_big else "<") + code)
    is_local = header["ElementDataFile"].upper() == "LOCAL"
    data = path if is_local else data_file(path, header["ElementDataFile"].removeprefix("./"))

    def voxels() -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        skip = last.end() if is_local else int(header.get("HeaderSize", 0))
        with data.open("rb") as file:
            file.seek(skip if skip >= 0 else data.stat().st_size - size)
            stored = file.read(-1 if is_set("CompressedData") else size)
        if is_set("CompressedData"):  # a byte more than is due, so that the sum is checked
            stored = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(stored, size + 1)
        if len(stored) != size:
            raise ValueError("MetaImage that is cut short or damaged")
        return np.frombuffer(stored, dtype)

    count, steps = min(len(shape), 3), np.eye(3)
    if matrix := numbers("TransformMatrix", "Rotation", "Orientation"):
        steps[:count, :count] = np.reshape(matrix, (len(shape), -1))[:count, :count]
    steps *= np.array([*numbers("ElementSpacing", "ElementSize"), 1, 1, 1][:3])[:, None]
    origin = np.array([*numbers("Offset", "Position", "Origin"), 0, 0, 0][:3], np.float64)
    return Volume("MetaImage", shape, steps, origin, bool(matrix), voxels)
