from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_blobs, make_circles
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

from anc_lightning.models.elm_ba import ELMBA
from anc_lightning.models.rbfnn import RBFNN
from anc_lightning.models.readout import least_squares, with_bias
from anc_lightning.models.wavelets import RENYI_ORDERS, renyi_entropies, shannon_entropies
from anc_lightning.models.we_bbo import WEBBO
from anc_lightning.models.wre import WRE
from anc_lightning.training.estimator import fit_estimator, predict


def haar(image):
    a, b, c, d = image[::2, ::2], image[::2, 1::2], image[1::2, ::2], image[1::2, 1::2]
    return (a + b + c + d) / 4, [(a + b - c - d) / 4, (a - b + c - d) / 4, (a - b - c + d) / 4]


@given(st.integers(0, 999))
def test_entropies_are_those_of_a_haar_transform_by_hand(seed):
    pixels = np.random.default_rng(seed).integers(100, 140, (3, 32, 32), np.uint8)
    first, fine = haar(pixels[1].astype(float))
    second, coarse = haar(first)
    counts = [np.unique_counts(np.floor(band + 0.5)).counts for band in [second, *coarse, *fine]]
    dataset = SimpleNamespace(pixels=pixels)
    assert shannon_entropies(dataset)[1] == pytest.approx(
        [stats.entropy(c, base=2) for c in counts]
    )
    by_order = renyi_entropies(dataset)[1].reshape(len(RENYI_ORDERS), 7)
    collision = [-np.log2(np.square(c / c.sum()).sum()) for c in counts]
    assert by_order[np.isclose(RENYI_ORDERS, 2)][0] == pytest.approx(collision)
    assert (np.diff(by_order, axis=0) <= 1e-12).all()


def test_least_squares_is_scikit_learns():
    rng = np.random.default_rng(0)
    hidden, targets, weights = rng.random((3, 40, 5)), rng.random((40, 2)), rng.random(40)
    expected = LinearRegression().fit(hidden[2], targets, weights).coef_.T
    assert least_squares(with_bias(hidden), targets, weights)[2, :5] == pytest.approx(expected)


def fit(estimator, features, labels, seed=0):
    repeats = len(RENYI_ORDERS) if isinstance(estimator, WRE) else 1
    features = np.tile(features, repeats)
    fitted = fit_estimator(estimator, features[::2], labels[::2], np.arange(len(labels[::2])), seed)
    return predict(fitted, features[1::2])


@pytest.mark.parametrize("kind", [ELMBA, RBFNN, WEBBO, WRE])
def test_each_learns_what_no_line_separates_and_repeats_exactly(kind):
    features, labels = make_circles(400, noise=0.08, factor=0.4, random_state=0)
    probabilities = fit(kind(), features, labels)
    assert (probabilities.argmax(1) == labels[1::2]).mean() > 0.95
    assert np.array_equal(probabilities, fit(kind(), features, labels))
    assert not np.array_equal(probabilities, fit(kind(), features, labels, seed=1))


@pytest.mark.parametrize(
    "make", [ELMBA, RBFNN, WEBBO, WRE, lambda: make_pipeline(LogisticRegression())]
)
def test_a_rare_class_weighs_as_much_as_the_common_ones(make):
    centres = [[0, 0], [2, 0], [0, 9]]
    features, labels = make_blobs([1600, 120, 200], centers=centres, random_state=0)
    predicted = fit(make(), features, labels).argmax(1)
    # The best rule finds 84% of both overlapping classes. Unweighted, it would find 39% of one.
    assert recall_score(labels[1::2], predicted, average=None).min() > 0.7


def test_wre_finds_the_order_that_tells_the_classes_apart():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2
    signal = np.exp(-np.square(RENYI_ORDERS - 2.2) / 0.3)
    features = (2 * labels[:, None] - 1) * signal + rng.normal(0, 0.6, (300, 1))
    assert WRE(random_state=0).fit(features, labels).order_ == pytest.approx(2.2, abs=0.15)


def test_a_search_by_group_is_told_the_groups():
    features, labels = make_blobs(60, centers=2, random_state=0)
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=LeaveOneGroupOut())
    fit_estimator(search, features, labels, np.arange(60) % 4, seed=0)
    assert search.n_splits_ == 4
