import numpy as np
import pytest
import torch
from scipy import ndimage

from anc_lightning.data import expand
from anc_lightning.data.views import OPERATIONS

STEPS = [step for step in range(-15, 16) if step]


def views_of(views, operation):
    start = 1 + 30 * OPERATIONS.index(operation)
    return views[start : start + 30].astype(float)


@pytest.fixture(scope="module")
def image():
    smooth = ndimage.gaussian_filter(np.random.default_rng(0).random((48, 64)), 2)
    return np.interp(smooth, (smooth.min(), smooth.max()), (0, 255)).astype(np.uint8)


@pytest.fixture(scope="module")
def views(image):
    return expand(image)


def test_542_distinct_views_start_with_the_image_and_its_mirror(image, views):
    assert (views.shape, views.dtype) == ((542, 48, 64), np.uint8)
    assert np.array_equal(views[0], image)
    assert np.array_equal(views[271], image[:, ::-1])
    assert len({view.tobytes() for view in views}) == 542
    of_mirror = expand(image[:, ::-1])
    assert np.array_equal(views_of(views[271:], "rotation"), views_of(of_mirror, "rotation"))


def test_the_seed_decides_and_the_callers_generator_is_untouched(image, views):
    state = torch.get_rng_state()
    assert np.array_equal(expand(image, seed=0), views)
    assert not np.array_equal(expand(image, seed=1), views)
    assert torch.equal(torch.get_rng_state(), state)


def test_noise_has_the_stated_strength():
    views = expand(np.full((64, 64), 128, np.uint8)) / 255
    assert views_of(views, "gaussian_noise").var() == pytest.approx(0.01, rel=0.03)
    speckle = views_of(views, "speckle") / (128 / 255) - 1
    assert (speckle.var(), speckle.max()) == pytest.approx((0.05, 0.387), rel=0.03)
    specks = views_of(views, "salt_and_pepper")
    assert ((specks == 0).mean(), (specks == 1).mean()) == pytest.approx((0.025, 0.025), rel=0.06)


def test_gamma_runs_from_04_to_16(image, views):
    expected = [255 * (image / 255) ** (1 + 0.04 * step) for step in STEPS]
    assert np.abs(views_of(views, "gamma") - expected).max() < 0.51


def turn(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return [[cos, -sin], [sin, cos]]


@pytest.mark.parametrize(
    ("operation", "matrix"),  # acting on (row, column)
    [
        ("horizontal_shear", lambda step: [[1, 0], [0.01 * step, 1]]),
        ("vertical_shear", lambda step: [[1, 0.01 * step], [0, 1]]),
        ("rotation", lambda step: turn(2 * step)),
        ("scaling", lambda step: np.eye(2) * (1 + 0.02 * step)),
    ],
)
def test_warps_match_scipy(image, views, operation, matrix):
    centre = (np.array(image.shape) - 1) / 2
    for step, view in zip(STEPS, views_of(views, operation), strict=True):
        inverse = np.linalg.inv(matrix(step))
        expected = ndimage.affine_transform(
            image.astype(float), inverse, centre - inverse @ centre, order=1, mode="grid-constant"
        )
        assert np.abs(view - expected).max() < 0.6


def test_translation_reaches_20_pixels_of_256():
    dot = np.pad(np.full((4, 4), 255, np.uint8), 62)
    shifts = (
        np.array([ndimage.center_of_mass(view) for view in views_of(expand(dot), "translation")])
        - 63.5
    )
    assert np.abs(shifts).max() <= 10.01
    assert np.ptp(shifts, axis=0).min() > 14
