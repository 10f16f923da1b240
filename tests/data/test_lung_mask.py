import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from anc_lightning.base.errors import UserError
from anc_lightning.data import load_slices, lung_mask
from anc_lightning.data.phantom import draw_patient

Y, X = np.mgrid[-1:1:256j, -1:1:256j]


def oval(x, y, width, height):
    return np.hypot((X - x) / width, (Y - y) / height) < 1


LUNGS = (oval(-0.38, 0, 0.29, 0.46) | oval(0.38, 0, 0.29, 0.46)) & ~oval(0.05, -0.15, 0.22, 0.22)
TRACHEA = oval(0, 0.12, 0.04, 0.04)


def trunk(width=0.9, height=0.66):
    """Fat, muscle and a spine on a bed, in Hounsfield units."""
    values = np.where(oval(0, 0, width, height), -100.0, -1000)
    values[oval(0, 0, width - 0.07, height - 0.07)] = 40
    values[oval(0, 0.38, 0.08, 0.1)] = 600
    values[abs(Y - 0.85 + 0.1 * X**2) < 0.008] = 200
    return values


def chest():
    rng = np.random.default_rng(0)
    values = trunk()
    values[LUNGS] = -850
    values[LUNGS & ndimage.binary_dilation(rng.random(X.shape) < 0.006)] = -100  # vessels
    values[TRACHEA] = -1000
    return values + rng.normal(0, 10, X.shape)


def picture(values, window=(-1350, 150)):
    return np.interp(values, window, (0, 255)).astype(np.uint8)


def resized(image, size):
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))


def dice(found, true):
    return 2 * (found & true).sum() / (found.sum() + true.sum())


@pytest.mark.parametrize(
    "window", [(-1350, 150), (-1024, 150), (-900, 0), (-160, 240), (-1024, 900)]
)
def test_any_window_gives_the_lungs_without_the_trachea(window):
    found = lung_mask(picture(chest(), window))
    assert found.dtype == bool
    assert dice(found, LUNGS) > 0.96
    assert not found[TRACHEA].any()


@pytest.mark.parametrize(
    ("dtype", "padding"), [("int16", -32768), (">i2", -2000), ("float32", np.nan), (float, -np.inf)]
)
def test_hounsfield_units_with_padding(dtype, padding):
    values = np.where(oval(0, 0, 1, 1), chest(), padding).astype(dtype)
    before = values.copy()
    assert dice(lung_mask(values), LUNGS) > 0.96
    np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize("size", [(64, 64), (1024, 1024), (400, 220), (150, 300)])
def test_any_size(size):
    true = resized(LUNGS * np.uint8(255), size) > 127
    assert dice(lung_mask(resized(picture(chest()), size)), true) > 0.93


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_corners_and_margins_of_any_grey(grey):
    image = picture(chest())
    assert dice(lung_mask(np.where(oval(0, 0, 1, 1), image, np.uint8(grey))), LUNGS) > 0.96
    assert dice(lung_mask(np.pad(image, 12, constant_values=grey)), np.pad(LUNGS, 12)) > 0.96


@pytest.mark.parametrize("cut", [np.s_[66:190, 42:214], np.s_[75:180, 55:200], np.s_[:, 60:]])
def test_lungs_that_touch_the_frame(cut):
    assert dice(lung_mask(picture(chest())[cut]), LUNGS[cut]) > 0.94


def test_an_equalised_picture():
    equalised = cv2.createCLAHE(3, (8, 8)).apply(picture(chest()))
    assert dice(lung_mask(equalised), LUNGS) > 0.93


def test_a_picture_that_is_already_masked():
    assert dice(lung_mask(picture(chest()) * LUNGS), LUNGS) > 0.98


def test_a_wide_window_with_black_corners_is_not_taken_for_a_mediastinal_one():
    image = picture(chest(), (-1500, 600)) * oval(0, 0, 1, 1)
    assert dice(lung_mask(image), LUNGS) > 0.96


@pytest.mark.parametrize("density", [-600, -300, 30])
@pytest.mark.parametrize("place", [(-0.64, 0.1), (0.5, 0.38)])
def test_lesions_at_the_chest_wall_are_kept(place, density):
    values, lesion = chest(), LUNGS & oval(*place, 0.14, 0.14)
    values[lesion] = density
    found = lung_mask(values)
    assert found[lesion].mean() > 0.95
    assert dice(found, LUNGS) > 0.94


def test_lettering_is_not_lung():
    values, letter = chest(), oval(-0.8, 0, 0.025, 0.04)
    values[letter] = -1000
    assert not lung_mask(values)[letter].any()


def test_the_phantoms_lesions_are_kept_and_its_mattress_is_not():
    for patient in range(4):
        (image,), (lesion,) = draw_patient(0, patient, 1, diseased=True)
        found = lung_mask(image)
        assert found[lesion].mean() > 0.95
        assert not found[-40:].any()


@pytest.mark.parametrize("window", [(-1350, 150), (-160, 240)])
def test_a_head_and_an_abdomen_have_no_lungs(window):
    head, abdomen = trunk(0.55, 0.72), trunk()
    for side in (-1, 1):
        head[oval(0.2 * side, -0.42, 0.11, 0.12) | oval(0.4 * side, 0.15, 0.05, 0.08)] = -1000
        abdomen[oval(0.62 * side, 0.05, 0.06, 0.07)] = -1000
    abdomen[oval(0.25, -0.35, 0.2, 0.12) | oval(-0.2, -0.4, 0.07, 0.06)] = -1000
    assert not lung_mask(picture(head, window)).any()
    assert not lung_mask(picture(abdomen, window)).any()


@pytest.mark.parametrize("value", [np.uint8(0), np.uint8(90), np.uint8(255), -1000.0, 0.0, np.nan])
def test_a_constant_has_no_lungs(value):
    assert not lung_mask(np.full((80, 80), value)).any()


@given(st.integers(0, 2**32), st.sampled_from([16, 64, 300]), st.booleans())
@settings(max_examples=20)
def test_noise_has_no_lungs(seed, side, uniform):
    rng, shape = np.random.default_rng(seed), (side, side)
    noise = rng.uniform(0, 255, shape) if uniform else rng.normal(128, 30, shape).clip(0, 255)
    assert not lung_mask(resized(noise.astype(np.uint8), (200, 200))).any()


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 300))
def test_any_blocks_of_any_shape_give_a_mask_of_that_shape(seed, height, width):
    rng = np.random.default_rng(seed)
    blocks = rng.choice(np.uint8([0, 60, 220, 255]), rng.integers(1, 9, 2))
    image = np.asarray(Image.fromarray(blocks).resize((width, height), Image.Resampling.NEAREST))
    assert lung_mask(image).shape == (height, width)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((8, 8, 3), np.uint8), r"shape \(H, W\), not \(8, 8, 3\)"),
        (np.zeros((0, 8), np.uint8), "shape"),
        (np.zeros((8, 8), np.uint16), "not uint16"),
        (np.zeros((8, 8), bool), "not bool"),
        (np.eye(8), "no value below 0"),
    ],
)
def test_other_input_is_refused(image, message):
    with pytest.raises(UserError, match=message):
        lung_mask(image)


@pytest.mark.slow
def test_importing_it_loads_nothing_heavy():
    code = "import sys; from anc_lightning.data import lung_mask; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pandas", "cv2"} & set(modules)


def test_real_lungs_and_their_lesions(real_data):
    scores, kept, total = [], 0, 0
    for file in real_data.glob("radiopaedia/images/[135]_*"):  # the others are held back
        found = lung_mask(load_slices(file, size=None)[0])
        lungs, lesion = (
            np.asarray(Image.open(file.parents[1] / kind / file.name)) > 0
            for kind in ("lungs", "lesions")
        )
        scores.append(dice(found, lungs))
        kept, total = kept + found[lesion].sum(), total + lesion.sum()
    assert np.mean(scores) > 0.95
    assert kept / total > 0.98


def test_a_real_head_and_abdomen_have_no_lungs(real_data):
    for name in ("693_J2KI.dcm", "explicit_VR-UN.dcm"):
        assert not lung_mask(load_slices(real_data / "formats/dicom" / name, size=None)[0]).any()
