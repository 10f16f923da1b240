from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from anc_lightning.base.errors import UserError
from anc_lightning.data.folds import (
    Split,
    assign_folds,
    check_feasible,
    fold_count,
    partition,
    permute_labels,
)


def cohort(sizes, classes=2):
    group = np.repeat(np.arange(len(sizes)), sizes)
    labels = (group % classes).astype(str)
    return pd.DataFrame({"group": group, "label": labels, "part": "", "site": "", "path": "a"})


@given(
    st.lists(st.integers(1, 6), min_size=15, max_size=40),
    st.integers(2, 5),
    st.integers(2, 3),
    st.integers(0, 99),
)
def test_every_slice_is_held_out_once_and_no_patient_is_divided(sizes, count, classes, seed):
    catalogue = cohort(sizes, classes)
    folds = assign_folds(catalogue, Split("patient", count, seed), run=0)
    held_out = []
    for fold in range(count):
        parts = partition(catalogue, "patient", folds == fold, 0.2, seed)
        sides = [set(catalogue.group[rows]) for rows in vars(parts).values()]
        assert sum(map(len, sides)) == len(set.union(*sides)) == len(sizes)
        assert catalogue.label[parts.validation].nunique() == classes
        held_out += parts.test.tolist()
    assert sorted(held_out) == list(catalogue.index)


@pytest.mark.parametrize(("kind", "size"), [("patient", 3), ("patient", 1), ("slice", 3)])
def test_folds_are_stratified_and_follow_seed_and_run(kind, size):
    catalogue = cohort([size] * 50).assign(label=lambda table: table.group < 10)
    folds = assign_folds(catalogue, Split(kind, 5, 0), 0)
    assert pd.crosstab(folds, catalogue.label).to_numpy().tolist() == [[8 * size, 2 * size]] * 5
    assert np.array_equal(folds, assign_folds(catalogue, Split(kind, 5, 0), 0))
    for seed, run in [(0, 1), (1, 0)]:
        other = assign_folds(catalogue, Split(kind, 5, seed), run)
        assert len(set(zip(folds, other, strict=True))) > 10


def test_runs_differ_where_every_patient_has_another_size():
    catalogue = cohort(np.arange(20, 320, 10))
    runs = [assign_folds(catalogue, Split("patient", 5, 0), run) for run in range(4)]
    assert max(adjusted_rand_score(*pair) for pair in combinations(runs, 2)) < 0.3
    # No fold is further from another than one patient can explain.
    assert np.ptp(pd.crosstab(runs[0], catalogue.label).to_numpy(), axis=0).max() <= 310


@given(
    st.lists(st.sampled_from("abcd"), min_size=20, max_size=80),
    st.integers(2, 5),
    st.integers(0, 99),
)
def test_folds_balance_each_sites_share_of_each_class(sites, count, seed):
    catalogue = cohort([1] * len(sites)).assign(site=sites)
    folds = assign_folds(catalogue, Split("patient", count, seed), 0)
    for strata in ([catalogue.label], [catalogue.label, catalogue.site]):
        assert np.ptp(pd.crosstab(folds, strata).to_numpy(), axis=0).max() <= 2
    assert np.ptp(pd.crosstab(folds, catalogue.label).to_numpy(), axis=0).max() <= 1


def test_a_split_by_site_holds_out_each_in_turn():
    catalogue = cohort([2] * 12).assign(site=np.repeat(["West", "East", "North"], 8))
    assert [fold_count(catalogue, kind, 5) for kind in ("site", "official", "patient")] == [3, 1, 5]
    folds = assign_folds(catalogue, Split("site", 3, 0), run=4)
    for fold, site in enumerate(["East", "North", "West"]):
        parts = partition(catalogue, "site", folds == fold, 0.2, 0)
        assert parts.test.tolist() == catalogue.index[catalogue.site == site].tolist()
        assert not set(catalogue.group[parts.train]) & set(catalogue.group[parts.validation])


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        ("site", ["a", "a", "b", ""], "1 of 4 have none"),
        ("site", ["a", "a", "b", "a"], "all of class 1 comes from a"),
        ("official", ["train", "train", "test", ""], "leaves out"),
        ("official", ["train", "train", "validation", "validation"], "no test part"),
        ("official", ["train", "test", "test", "test"], "training part has no 1"),
    ],
)
def test_a_split_that_the_data_cannot_give_is_refused(kind, values, cause):
    with pytest.raises(UserError, match=cause):
        check_feasible(cohort([1] * 4).assign(site=values, part=values), Split(kind, 2, 0))


def test_a_patient_on_two_sides_is_refused():
    catalogue = cohort([2] * 8)
    with pytest.raises(UserError, match="1 patients"):
        partition(catalogue, "patient", catalogue.index < 5, 0.0, 0)


def test_permuting_refuses_to_lose_a_class():
    with pytest.raises(UserError, match="different names"):
        permute_labels(np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1]), seed=0)


def test_permuting_moves_whole_patients_labels():
    units = np.repeat(np.arange(200), 3)
    labels = (units < 80).astype(np.int64)
    permuted = permute_labels(labels, units, seed=0)
    assert permuted.sum() == labels.sum()
    assert np.ptp(permuted.reshape(-1, 3), axis=1).max() == 0
    assert abs(np.corrcoef(labels, permuted)[0, 1]) < 0.2
