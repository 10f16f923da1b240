"""Notice a block of zeros in compressed pixels, as a failed disk or transfer leaves.

Decoders often read on through one and give wrong pixels. No encoder writes so many zeros in a row.
"""

DAMAGED = "its compressed pixels are damaged"

_HOLE = bytes(256)  # RLE may hold 128 zeros as they are
_JPEG, _JPEG_2000 = b"\xff\xd8", b"\xff\x4f"
_TABLES, _SCAN, _END = 0xC4, 0xDA, b"\xff\xd9"


def refuse_holes(stream: bytes) -> None:
    """`stream` is JPEG of any kind, or a frame of DICOM's RLE."""
    if _HOLE not in stream:
        return
    if stream.startswith(_JPEG):
        coded = _coded_jpeg(stream)
    elif stream.startswith(_JPEG_2000):
        coded = stream[stream.find(b"\xff\x93") : stream.rfind(_END)]
    else:
        coded = stream[64:]
    if _HOLE in coded.rstrip(b"\0"):
        raise ValueError(DAMAGED)


def _coded_jpeg(stream: bytes) -> bytes:
    """The coded pixels, or nothing if zeros may stand for a flat part of the picture."""
    at, is_sequential, zeros_are_flat = 2, False, True
    while at + 4 <= len(stream) and stream[at] == 0xFF:
        marker, end = stream[at + 1], at + 2 + int.from_bytes(stream[at + 2 : at + 4])
        if marker == _SCAN:
            coded = stream[end:].partition(_END)[0]
            return coded if is_sequential and not zeros_are_flat else b""
        is_sequential |= marker in (0xC0, 0xC1)
        tables = stream[at + 4 : end] if marker == _TABLES else b""
        while len(tables) > 17:
            if tables[0] == 0x10:  # the brightness table, whose first symbol has the code of zeros
                zeros_are_flat = tables[17] == 0  # the end of a block
            tables = tables[17 + sum(tables[1:17]) :]
        at = end
    return b""
