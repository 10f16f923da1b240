import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps

from anc_lightning.base.errors import UserError
from anc_lightning.data import load_slices
from anc_lightning.data.preprocessing import Crop, preprocess


def saved(array, name="slice.png", **options):
    Image.fromarray(np.asarray(array)).save(name, **options)
    return name


def test_the_stretch_comes_before_the_crop():
    image = np.uint8([[10, 20, 30, 40], [50, 60, 70, 80], [90, 100, 105, 110]])
    assert load_slices(saved(image), None, (1, 2, 0, 1)).tolist() == [[[153], [242]]]


def test_colour_becomes_luma():
    colours = np.uint8([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0], [255, 255, 255]]])
    assert load_slices(saved(colours), None).ravel().tolist() == [76, 150, 29, 0, 255]


@pytest.mark.parametrize("name", ["deep.png", "deep.tiff"])
def test_sixteen_bits_keep_their_depth(name):
    image = np.uint16([[1000, 1100, 1400, 1500]])
    assert load_slices(saved(image, name), None).ravel().tolist() == [0, 51, 204, 255]


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6  # stored turned a quarter to the left
    image = np.uint8([[0, 85], [170, 255]])
    assert load_slices(saved(image, exif=exif), None).tolist() == [[[170, 0], [255, 85]]]


def test_every_page_of_a_tiff_is_a_slice():
    second = Image.fromarray(np.uint8([[9, 3]]))
    name = saved(np.uint8([[0, 7]]), "pages.tif", save_all=True, append_images=[second])
    assert load_slices(name, None).tolist() == [[[0, 255]], [[255, 0]]]


def test_resizing_is_antialiased():
    stripes = np.tile(np.uint8([0, 255]), (250, 125))
    assert np.ptp(load_slices(saved(stripes), 32)[0, :, 1:-1]) < 12


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=20)), st.integers(1, 200))
def test_brightness_and_contrast_make_no_difference(image, gain):
    plain = preprocess(image, None, Crop(), "")
    assert (plain.min(), plain.max()) == (0, 255 if np.ptp(image) else 0)
    brighter = preprocess(image.astype(np.int64) * gain + 7, None, Crop(), "")
    assert np.abs(plain.astype(int) - brighter).max() <= 1


@pytest.mark.parametrize("crop", [-1, (1, 2), 1.5, "8", (4, 0, 4, 0)])
def test_impossible_crops_are_refused(crop):
    with pytest.raises(UserError, match=r"dataset\.crop"):
        load_slices(saved(np.zeros((8, 8), np.uint8)), crop=crop)


def test_a_picture_past_the_limit_is_refused():
    Image.new("1", (8193, 8193)).save("huge.png")
    with pytest.raises(UserError, match=r"huge\.png.*8193 x 8193"):
        load_slices("huge.png")


def test_public_pictures_read_as_pillow_says(real_data):
    files = [*real_data.glob("formats/pngsuite/*.png"), *real_data.glob("formats/exif/*.jpg")]
    assert files
    for file in files:
        picture = ImageOps.exif_transpose(Image.open(file))
        grey = np.float64(
            picture if picture.mode == "I;16" else picture.convert("RGBA").convert("L")
        )
        expected = (grey - grey.min()) * 255 / max(np.ptp(grey), 1)
        assert np.abs(load_slices(file, None)[0] - expected).max() < 0.501, file.name
