"""However CT's values are stored, it gives the slices of its Hounsfield units."""

from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

from anc_lightning.data import load_slices
from anc_lightning.data.readers import open_frames
from anc_lightning.data.readers.units import find_units


def first(path):
    return open_frames(Path(path))(0)


@pytest.mark.parametrize("offset", [0, 1000, 1024, 2048, 32768, -1024])
@pytest.mark.parametrize("is_padded", [False, True])
def test_an_offset_is_found_from_air_and_tissue(dicom, nifti, chest, offset, is_padded):
    units = chest(1).astype(np.int32)
    stored = units + offset
    if is_padded:
        stored[:, :6, :6] = 0 if offset > 2000 else -4000
        units[:, :6, :6] = units.min()
    stored = stored.astype(np.uint16 if offset > 2000 else np.int16)
    Image.fromarray(stored[0].astype(np.float32)).save("a.tif")
    for path in (dicom("a", stored[0]), nifti("a.nii", stored), "a.tif"):
        image = first(path)
        assert image.hounsfield, path
        assert np.array_equal(image.unclipped, units[0]), path


def test_signed_values_saved_as_unsigned_are_recovered(chest):
    image = chest(1)[0]
    Image.fromarray(image.astype(np.uint16)).save("a.png")
    assert np.array_equal(first("a.png").unclipped, image)


def test_masked_lungs_and_stretched_pictures_are_not_taken_for_an_offset(chest):
    y, x = np.mgrid[:40, :48]
    image = chest(1)[0]
    lungs = (np.hypot(y - 16, x - 14) < 10) | (np.hypot(y - 18, x - 33) < 8)  # with a rim of wall
    for stored in (np.where(lungs, image + 1024, 0), (image + 1024) // 4 * 4):
        assert find_units([stored]), "its greys alone would pass"
        Image.fromarray(stored.astype(np.uint16)).save("a.png")
        assert not first("a.png").hounsfield


def test_what_is_not_ct_is_left_alone(nifti, dicom, chest):
    y, x = np.mgrid[:40, :48]
    smooth = np.uint16(2000 * np.exp(-(np.hypot(y - 20, x - 24) ** 2) / 200))
    windowed = np.uint16((chest(1)[0].clip(-1000, 40) + 1000) * 63.015)
    for image in (smooth, windowed, np.uint16(smooth > 900) * 1000):
        Image.fromarray(image).save("a.png")
        for path in ("a.png", nifti("a.nii", image[None])):
            assert np.array_equal(first(path).pixels, image)
    assert not first(dicom("a", chest(1)[0] + 1024, Modality="MR")).hounsfield


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_grey_saved_as_16_bit_colour_keeps_its_depth(name):
    image = np.arange(1200, dtype=np.uint16).reshape(30, 40)
    cv2.imwrite(name, np.dstack([image] * 3))
    assert np.array_equal(first(name).pixels, image)


def test_a_slice_has_unclipped_units_a_position_and_a_spacing(series, nifti, chest):
    volume = chest(1)
    volume[0, 20, 24] = 900
    (file,) = series("a", volume, PixelSpacing=[0.6, 0.8]).iterdir()
    for path, place in {file: (-20, 0.6, 0.8), nifti("a.nii", volume): (0, 0.7, 0.7)}.items():
        image = first(path)
        assert (image.unclipped[20, 24], image.pixels[20, 24]) == (900, 150)
        assert (image.position, *image.spacing) == pytest.approx(place)


def test_decimal_commas_are_read(dicom, chest):
    path = dicom("a", chest(1)[0], PixelSpacing=["7.5", "6.5"])
    path.write_bytes(path.read_bytes().replace(b"7.5\\6.5", b"7,5\\6,5"))
    assert first(path).spacing == (7.5, 6.5)


def test_real_slices_without_their_rescale_read_alike(real_data):
    paths = list(real_data.glob("covid-ct-md/*/*/*.dcm"))
    assert paths
    for path in paths:
        file = pydicom.dcmread(path)
        del file.RescaleIntercept, file.RescaleSlope
        file.save_as("a")
        assert np.array_equal(load_slices("a", None), load_slices(path, None))
