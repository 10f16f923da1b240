import os
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from anc_lightning.data.dataset import Phantom, load_dataset
from anc_lightning.data.phantom import draw_patient
from anc_lightning.data.preprocessing import Crop


@pytest.mark.parametrize("patient", range(4))
def test_lesions_are_the_only_difference_and_lie_under_their_masks(patient):
    sick, masks = draw_patient(0, patient, 3, diseased=True)
    healthy, empty = draw_patient(0, patient, 3, diseased=False)
    change = sick.astype(int) - healthy
    near = ndimage.binary_dilation(masks, iterations=20, axes=(1, 2))
    assert not empty.any()
    assert masks.sum((1, 2)).min() > 200
    assert change[masks].mean() > 30
    assert np.abs(change[~near]).mean() < 0.05
    assert not np.array_equal(sick, draw_patient(1, patient, 3, diseased=True)[0])


def test_brightness_and_the_border_do_not_solve_it():
    dataset = load_dataset(Phantom(72, 4, 0), 64, Crop(), None, Path(os.environ["ANC_CACHE"]))
    pixels = dataset.pixels
    border = np.pad(np.zeros((52, 52), bool), 6, constant_values=True)
    shortcuts = {
        "brightness": np.c_[pixels.mean((1, 2)), pixels.std((1, 2))],
        "border": pixels[:, border],
    }
    assert dataset.catalogue.group.nunique() == 72
    for name, features in shortcuts.items():
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        scores = cross_val_score(
            classifier,
            features,
            dataset.labels,
            groups=dataset.catalogue.group,
            cv=StratifiedGroupKFold(3),
        )
        assert scores.mean() < 0.65, name
