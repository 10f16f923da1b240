"""Compressed pixels are read rightly, or refused by their file's name."""

import base64
import io
import struct
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from anc_lightning.base.errors import UserError
from anc_lightning.data import load_slices
from anc_lightning.data.readers import open_frames
from anc_lightning.data.scans import find_scans, read_scan

NOISE = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint16)
# An 8 x 8 ramp in steps of 60, as libjpeg-turbo and OpenJPH encode it.
RAMPS = {
    uid.JPEGExtended12Bit: "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE"
    "BAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQH/wQALDAAIAAgBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAAC"
    "//EABwQAAAGAwAAAAAAAAAAAAAAAAALDio3SVZndP/aAAgBAQAAPwAw8u5TupBjGzHa7ubXQ//Z",
    uid.HTJ2KLossless: "/0//UQApQAAAAAAIAAAACAAAAAAAAAAAAAAACAAAAAgAAAAAAAAAAAABDwEB/1AACAACAAAACv9"
    "SAAwAAgABAAUEBEAB/1wAEyCIkJCQkJCQkJCQkJCQiIiI/2QAFwABT3BlbkpQSCBWZXIgMC4yNi4zLv+QAAoAAAAAAFoAA"
    "f+TwAAmX/YFB3QAAADAABNAABMAIv4CB3QAGvEDh3QAwAATQAATgAwMAYJ0AG7ohgDDVADAACogABVgtm3bqnCCdQC++/b"
    "t+8BCAey2AP/Z",
}


@pytest.fixture
def wrap(dicom):
    def save(name, stream, syntax, image=NOISE, **tags):
        file = pydicom.dcmread(dicom(name, image, Modality="MR", **tags))
        file.PixelData, file.file_meta.TransferSyntaxUID = encapsulate([stream]), syntax
        file["PixelData"].VR = "OB"
        file.save_as(name)
        return Path(name)

    return save


def lossless_jpeg(image):
    """Each pixel as its difference from the last, after five bits that give the length."""
    before = np.roll(image.astype(int), 1, 1)
    before[:, 0] = [2**15, *image[:-1, 0]]
    bits = ""
    for step in (image - before).ravel().tolist():
        size = abs(step).bit_length()
        extra = f"{(step - (step < 0)) % 2**size:0{size}b}" if 0 < size < 16 else ""
        bits += f"{size:05b}{extra}"
    bits += "1" * (-len(bits) % 8)
    coded = int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    frame = b"\xff\xc3\0\x0b\x10" + struct.pack(">HH", *image.shape) + b"\1\1\x11\0"
    table = b"\xff\xc4\0\x24\0" + bytes([0, 0, 0, 0, 17, *[0] * 11, *range(17)])
    return b"\xff\xd8" + frame + table + b"\xff\xda\0\x08\1\1\0\1\0\0" + coded + b"\xff\xd9"


def encoded(image, kind, **options):
    Image.fromarray(image).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def holed(data, size=512):
    return data[:-1500] + bytes(size) + data[size - 1500 :]


def assert_refused(path):
    with pytest.raises(UserError, match=f"cannot read {path} .*(damaged|more pixels)"):
        load_slices(path)


@pytest.mark.parametrize("syntax", RAMPS)
def test_12_bit_jpeg_and_htj2k_are_read(wrap, syntax):
    ramp = np.arange(64, dtype=np.uint16).reshape(8, 8) * 60
    tags = {"BitsStored": 12, "HighBit": 11}
    pixels = open_frames(wrap("a", base64.b64decode(RAMPS[syntax]), syntax, ramp, **tags))(0).pixels
    assert np.abs(pixels - ramp).max() <= (syntax == uid.JPEGExtended12Bit)


def test_damage_to_a_jpeg_stream_is_an_error_and_reading_goes_on(wrap, capfd):
    stream = lossless_jpeg(NOISE)
    for damaged in (
        holed(stream),
        stream[:-900] + stream[-2:],
        stream.replace(b"\xff\xc3\0\x0b\x10", b"\xff\xc3\0\x0b\x45"),
        stream.replace(b"\xff\xc4", b"\x00\xc4"),  # on which GDCM aborts
    ):
        assert_refused(wrap("a", damaged, uid.JPEGLosslessSV1))
    for sound in (stream, stream[:-2] + bytes(40) + stream[-2:]):
        assert np.array_equal(open_frames(wrap("b", sound, uid.JPEGLosslessSV1))(0).pixels, NOISE)
    assert not capfd.readouterr().err


def test_a_zeroed_block_is_noticed_where_the_decoder_reads_on(wrap, dicom):
    wrap("j2k", encoded(NOISE, "JPEG2000", no_jp2=True), uid.JPEG2000Lossless)
    file = pydicom.dcmread(dicom("rle", NOISE))
    file.compress(uid.RLELossless)
    file.save_as("rle")
    Path("jpeg").write_bytes(encoded(NOISE.astype(np.uint8), "JPEG", quality=95))
    for path in map(Path, ("j2k", "rle", "jpeg")):
        load_slices(path)
        path.write_bytes(holed(path.read_bytes()))
        assert_refused(path)


def test_a_flat_picture_whose_code_is_zeros_is_sound():
    image = np.zeros((512, 512), np.uint8)
    image[-8:, -8:] = 255
    Path("a.jpg").write_bytes(data := encoded(image, "JPEG", optimize=True))
    assert bytes(512) in data
    assert np.array_equal(load_slices("a.jpg", None)[0], image)


def test_a_damaged_width_does_not_shear_the_image(dicom):
    assert_refused(dicom("a", NOISE, Columns=60))


def test_the_sound_slices_of_a_series_can_be_read_past_a_damaged_one(series, chest):
    (scan,) = find_scans(series("scan", chest(8)))
    damaged = scan.frames()[1][0].path
    damaged.write_bytes(damaged.read_bytes()[:-100])
    slices, _ = read_scan(scan, 4, past_damage=True)
    assert [next(slices).image.position for _ in range(3)] == [-12.5, -7.5, -2.5]
    with pytest.raises(UserError, match=damaged.name):
        next(slices)
