import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from anc_lightning.evaluation.scores import INDICATORS, Predictions, estimate
from anc_lightning.evaluation.shortcuts import is_shortcut, is_undecided
from anc_lightning.evaluation.significance import holm
from anc_lightning.evaluation.uncertainty import Basis, Estimate
from experiments.statistics.simulate import CELLS, Cell, simulate


def binary(labels, p):
    return Predictions(labels, np.c_[1 - p, p], 1)


def jackknife_variance(statistic, units):
    whole, each = statistic(units >= 0), np.unique(units)
    return (1 - 1 / len(each)) * sum((statistic(units != k) - whole) ** 2 for k in each)


@pytest.mark.parametrize(("folds", "overlap", "distrust"), [(2, 1, 9), (3, 1, 1.2), (6, 1.25, 1)])
def test_the_test_is_the_formula_in_the_docs(folds, overlap, distrust):
    rng = np.random.default_rng(folds)
    groups = np.arange(36).repeat(3)
    labels, parts = groups % 2, groups // 2 % folds
    first, second = (stats.norm.cdf(rng.normal(skill * (labels - 0.5))) for skill in (2, 0.5))
    ours, theirs = (estimate([binary(labels, p)], groups, [parts]) for p in (first, second))
    for name, score in [
        ("auc", metrics.roc_auc_score),
        ("mcc", lambda truth, p: metrics.matthews_corrcoef(truth, p > 0.5)),
    ]:

        def difference(rows, score=score):
            return score(labels[rows], first[rows]) - score(labels[rows], second[rows])

        b = jackknife_variance(difference, groups)
        f = overlap * jackknife_variance(difference, parts)
        freedom = min(17, (b + distrust * f) ** 2 / (b**2 / 17 + (distrust * f) ** 2 / (folds - 1)))
        t = stats.t(freedom, centre := difference(groups >= 0), np.sqrt(b + f))
        expected = (centre, *t.interval(0.95), 2 * t.cdf(0))
        assert ours[name].against(theirs[name]) == pytest.approx(expected)


@pytest.mark.parametrize("folds", [2, 3, 4, 10])
@pytest.mark.parametrize("luck", [0, 3, 10, 30, 300])
def test_no_share_of_trainings_luck_brings_false_alarms_over_7_percent(folds, luck):
    """By integration, for normal scores whose variance from patients is 1e-4."""
    variance, chances = 1e-4 * (1 + luck), (np.arange(200) + 0.5) / 200
    nothing = Estimate(np.zeros(1), np.zeros((1, 1)), np.zeros((1, folds)), True, Basis(1e6, 1e6))
    margins = [
        Estimate(
            np.zeros(1),
            np.array([[0.01]]),
            np.full((1, folds), np.sqrt(f / folds)),
            True,
            nothing.basis,
        )
        .against(nothing)
        .high
        for f in variance * stats.chi2.ppf(chances, folds - 1) / (folds - 1)
    ]
    assert 2 * stats.norm.sf(margins, scale=np.sqrt(variance)).mean() < 0.07


@pytest.mark.parametrize("right", [100, 150, 194, 200])
def test_one_fit_on_independent_patients_gets_wilsons_interval(right):
    labels = np.arange(200) % 2
    answers = np.where(np.arange(200) < right, labels, 1 - labels)
    # Ten identical slices a patient must not narrow it.
    found = estimate([binary(labels.repeat(10), answers.repeat(10))], np.arange(200).repeat(10), [])
    expected = stats.binomtest(right, 200).proportion_ci(method="wilson")
    assert found["accuracy"].interval() == pytest.approx(expected, abs=0.002)


def test_groups_beyond_the_jackknifes_limit_give_the_same_interval():
    rng = np.random.default_rng(0)
    labels, is_right = np.arange(5000) % 2, rng.random(5000) < 0.8
    found = estimate([binary(labels, np.where(is_right, labels, 1 - labels))], np.arange(5000), [])
    expected = stats.binomtest(is_right.sum(), 5000).proportion_ci(method="wilson")
    assert found["accuracy"].interval() == pytest.approx(expected, abs=0.001)


@given(
    st.integers(0, 999), st.integers(2, 3), st.integers(2, 12), st.integers(1, 3), st.integers(1, 4)
)
def test_every_interval_holds_its_score_stays_in_range_and_has_a_width(
    seed, classes, patients, runs, folds
):
    rng, groups = np.random.default_rng(seed), np.arange(classes * patients).repeat(2)
    labels, skill = groups % classes, rng.choice([0, 1, 1000])
    votes = rng.random((runs, len(labels), classes)) + skill * np.eye(classes)[labels]
    predictions = [
        Predictions(labels, v / v.sum(1)[:, None], 1 if classes == 2 else None) for v in votes
    ]
    dealt = [rng.permutation(classes * patients)[groups] % folds for _ in range(runs)]
    found = estimate(predictions, groups, dealt)
    assert found.keys() == set(INDICATORS)
    for name, own in found.items():
        (low, high), (lowest, highest) = own.interval(), sorted(own.basis[2:])
        if not np.isnan(own.mean):
            assert lowest <= low <= own.mean + 1e-9, name
            assert own.mean - 1e-9 <= high <= highest, name
            assert high - low > 0.01, name
            assert own.against(own).p == 1


@pytest.mark.parametrize(
    "cell",
    [
        Cell(100, 5),
        Cell(60, 3, 0, 0.05),
        Cell(100, 10, 2, instability=1),
        Cell(120, 3, 1.5, sites="one class"),
    ],
)
def test_a_cut_of_the_simulation(cell):
    found = simulate(cell, studies=200, seed=2)
    error = 2 * 100 * np.sqrt(0.07 * 0.93 / 200)
    assert found.rejected.max() < 7 + error
    assert found.coverage.min() > 92 - error
    assert found.tested.min() == 100


def test_three_folds_find_a_moderate_difference_far_more_often_than_the_peer():
    (cell,) = (own for own in CELLS if own.handicap == 0.55)
    found = simulate(cell, studies=200, seed=2).set_index(["unit", "indicator"])
    assert found.rejected["slice", "mcc"] > 1.6 * found.nadeau_bengio["slice", "mcc"] > 30


def test_holm_by_hand():
    adjusted = holm([0.04, np.nan, 0.01, 0.03, 0.6])
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)
    assert holm([0.7, 0.6]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("balanced", "low", "classes", "expected"),
    [(65, 51, 2, True), (64.9, 60, 2, False), (80, 50, 2, False), (49, 34, 3, True)],
)
def test_a_shortcut_is_both_large_and_certain(balanced, low, classes, expected):
    assert is_shortcut(balanced, low, classes) is expected
    assert is_undecided(balanced, low, classes) is (balanced == 80)
