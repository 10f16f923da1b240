import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anc_lightning.data.preprocessing import Crop, cropped, put_back
from anc_lightning.evaluation.localisation import localisation, score_explainers


def test_scores_by_hand():
    heat = np.array([[1, 0.6, 0.2], [0.2, 0, 0]], np.float32)
    lesions = np.array([[1, 0, 1], [0, 0, 1]], bool)
    assert localisation(heat, lesions) == pytest.approx([1, 1.2 / 2, 1 / 4])
    assert localisation(heat, ~lesions) == pytest.approx([0, 0.8 / 2, 1 / 4])
    assert localisation(0 * heat, lesions) == [0, 0, 0]


def test_the_random_map_scores_the_lesions_share_and_the_blob_finds_the_centre():
    lesions = np.zeros((60, 80), bool)
    lesions[15:45, 20:60] = True
    heat = np.ones((8, 8), np.float32)
    scores = np.mean([score_explainers(heat, lesions, Crop(), f"{n:x}") for n in range(400)], 0)
    assert scores[0] == pytest.approx([0.25] * 3)
    assert scores[1, :2] == pytest.approx([0.25] * 2, abs=0.05)
    assert scores[2, 0] == 1


@given(st.tuples(*[st.integers(0, 30)] * 4), st.integers(35, 55), st.integers(35, 110))
def test_a_spot_returns_to_its_place_after_any_crop(sides, row, column):
    image, crop = np.zeros((90, 150), np.float32), Crop(*sides)
    image[row - 2 : row + 3, column - 2 : column + 3] = 1
    back = put_back(cropped(image, 48, crop), image.shape, crop)
    centre = np.average(np.indices(image.shape).reshape(2, -1), 1, back.ravel())
    assert centre == pytest.approx([row, column], abs=0.3)
