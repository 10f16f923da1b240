import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from anc_lightning.evaluation.confusion import from_confusion
from anc_lightning.evaluation.shortcuts import is_shortcut
from anc_lightning.evaluation.significance import bootstrap_test, corrected_t_test, holm


@given(st.integers(0, 999), st.integers(2, 10), st.integers(1, 4))
def test_the_corrected_test_is_scipys_with_a_wider_error(seed, folds, runs):
    differences = np.random.default_rng(seed).normal(0.5, 1, count := folds * runs)
    widening = np.sqrt(1 + count / (folds - 1))
    spread = differences.mean() + widening * (differences - differences.mean())
    expected = stats.ttest_1samp(spread, 0)
    assert corrected_t_test(differences, folds) == pytest.approx(
        (differences.mean(), *expected.confidence_interval(), expected.pvalue)
    )


def test_identical_methods_do_not_differ():
    assert corrected_t_test([0, 0, 0], 3).p == bootstrap_test(0, np.zeros(99)).p == 1


def test_a_few_equal_differences_are_no_proof():
    assert corrected_t_test([100, 100, 100], 3).p == stats.binomtest(3, 3).pvalue


def test_equally_good_methods_are_rejected_at_about_the_stated_rate():
    """10 runs of 10 folds, on 400 datasets. Each method thresholds one of two equal features."""
    rng = np.random.default_rng(0)
    # dataset, method, class, slice
    features = rng.normal(0, 1, (400, 2, 2, 100)) + np.array([0, 1.0])[:, None]
    differences = []
    for _ in range(10):
        folds = features[..., rng.permutation(100)].reshape(400, 2, 2, 10, 10)
        thresholds = (folds.sum((2, 3, 4))[..., None] - folds.sum((2, 4))) / 180
        high = (folds > thresholds[:, :, None, :, None]).sum(-1).swapaxes(2, 3)
        mcc = from_confusion(np.stack([10 - high, high], axis=-1), 1)["mcc"]
        differences.append(mcc[:, 0] - mcc[:, 1])
    differences = np.hstack(differences)
    corrected = np.mean([corrected_t_test(row, 10).p < 0.05 for row in differences])
    plain = (stats.ttest_1samp(differences, 0, axis=1).pvalue < 0.05).mean()
    print(f"rejected: corrected {corrected}, plain {plain}")
    assert 0.01 < corrected < 0.065
    assert plain > 0.4


def test_holm_by_hand():
    adjusted = holm([0.04, np.nan, 0.01, 0.03, 0.6])
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)
    assert holm([0.7, 0.6]).tolist() == [1, 1]


def test_a_bootstrap_p_value_is_twice_the_smaller_tail():
    draws = np.r_[np.arange(-4, 995), np.nan]
    assert bootstrap_test(495, draws).p == bootstrap_test(-495, -draws).p == 2 * (5 + 1) / 1000


@pytest.mark.parametrize(
    ("balanced", "low", "classes", "expected"),
    [(65, 51, 2, True), (64.9, 60, 2, False), (80, 50, 2, False), (49, 34, 3, True)],
)
def test_a_shortcut_is_both_large_and_certain(balanced, low, classes, expected):
    assert is_shortcut(balanced, low, classes) is expected
