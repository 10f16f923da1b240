"""Decode a DICOM file's compressed frames, and refuse those that are damaged.

On a damaged frame, GDCM may abort its process, or return wrong pixels and only print a complaint.
So it runs in other processes, whose fate and output are watched.
"""

import atexit
import os
import pickle
import re
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from anc_lightning.data.readers.holes import DAMAGED, refuse_holes

if TYPE_CHECKING:
    from pydicom import Dataset

_idle: list["subprocess.Popen[bytes]"] = []  # at most one for each thread that reads


def decompress(file: "Dataset", frame: int) -> NDArray[Any]:
    from pydicom import uid
    from pydicom.encaps import get_frame
    from pydicom.pixels.utils import as_pixel_options, pixel_array

    options, syntax = as_pixel_options(file), file.file_meta.TransferSyntaxUID
    stream = get_frame(
        file.PixelData,
        frame,
        number_of_frames=options.pop("number_of_frames"),
        extended_offsets=options.pop("extended_offsets", None),
    )
    refuse_holes(stream)
    if syntax == uid.RLELossless:  # pydicom decodes this itself
        return pixel_array(file, index=frame)
    if syntax in uid.JPEGLSTransferSyntaxes:  # whose size GDCM does not compare with the file's
        size = stream.partition(b"\xff\xf7")[2][3:7]
        if size != struct.pack(">HH", file.Rows, file.Columns):
            raise ValueError(DAMAGED)
    # GDCM reads these from the stream's own header, though pydicom does not offer them to it.
    if syntax in (uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL):
        syntax = uid.JPEG2000
    elif syntax == uid.JPEGExtended12Bit and file.BitsStored > 8:
        syntax = uid.JPEGLossless
    pixels, complaints = _ask((str(syntax), stream, options | {"number_of_frames": 1}))
    if pixels is None or _shows_damage(complaints, stream):
        raise ValueError(DAMAGED)
    return pixels


def _shows_damage(complaints: str, stream: bytes) -> bool:
    """Some writers leave a few spare bytes, or zeros, after sound data."""
    if spare := re.search(r"(\d+) extraneous bytes before marker 0x(..)", complaints):
        count, data = int(spare[1]), stream[: stream.rfind(b"\xff\xd9")]
        return bool(re.fullmatch("d[0-79]", spare[2])) and count > 8 and any(data[-count:])
    return "Corrupt JPEG data" in complaints


def _ask(request: object) -> tuple[NDArray[Any] | None, str]:
    try:
        decoder = _idle.pop()
    except IndexError:
        decoder = _start()
    assert decoder.stdin
    assert decoder.stdout
    if decoder.poll() is not None:  # killed while it was idle, which is no fault of this file
        _stop(decoder)
        return _ask(request)
    try:
        pickle.dump(request, decoder.stdin)
        decoder.stdin.flush()
        answer = pickle.load(decoder.stdout)
    except BaseException as error:
        _stop(decoder)
        if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
            return None, ""
        raise
    _idle.append(decoder)
    return answer


def _start() -> "subprocess.Popen[bytes]":
    # With -P, our modules beside the script do not hide others. In its own session, it gets no
    # Ctrl-C, and ends when its input does.
    command = [sys.executable, "-P", str(Path(__file__).with_name("decoder_process.py"))]
    pipe, environment = subprocess.PIPE, os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    decoder = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True
    )
    assert decoder.stdout
    if not decoder.stdout.read(1):
        _stop(decoder)
        raise ValueError("the DICOM decoder does not start: install python-gdcm again")
    return decoder


def _stop(decoder: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), decoder:
        decoder.kill()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())


if hasattr(os, "register_at_fork"):  # a child must not share its parent's pipes
    os.register_at_fork(after_in_child=_idle.clear)
