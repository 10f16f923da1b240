"""What a report concludes from predictions whose truth is known."""

import numpy as np
import pytest
from sklearn import metrics

UNITS = ["comparisons", "patient-comparisons"]


def guesses(sick, skill, seed=0, runs=1, slices=3):
    """p(sick), which errs by patient and by slice."""
    rng = np.random.default_rng(seed)
    evidence = skill * (2 * sick - 1)[:, None] + rng.normal(0, 1, (len(sick), 1))
    return 1 / (1 + np.exp(-evidence - rng.normal(0, 1, (runs, len(sick), slices))))


def dealt(count, folds, runs=1):
    """Patients alternate in class, so pairs go together."""
    pairs = [np.random.default_rng(run).permutation(count // 2) % folds for run in range(runs)]
    return np.repeat(pairs, 2, 1)


def test_three_folds_tell_a_good_method_from_nine_at_chance(made_up):
    sick = np.arange(72) % 2
    coins = {f"coin{seed}": guesses(sick, 0, seed) for seed in range(1, 9)}
    methods = {"anc": guesses(sick, 2.5), "constant": np.full((1, 72, 3), 0.4), **coins}
    report = made_up(sick, dealt(72, 3), methods)
    assert "No detectable difference" not in report.answer
    for unit in UNITS:
        tests = report.read(unit)
        assert len(tests) == 9
        assert tests.p_holm.max() < 0.05
        assert tests.auc_p_holm.median() < 0.01


def test_folds_of_one_class_keep_the_pooled_difference(made_up):
    sites = np.arange(120) // 20
    sick = sites % 2
    coin = guesses(sick, 0)
    report = made_up(sick, [sites], {"anc": guesses(sick, 50), "coin": coin}, "site")
    expected = 100 * metrics.matthews_corrcoef(sick.repeat(3), coin.ravel() > 0.5) - 100
    test = report.read("comparisons").loc["coin"]
    assert test.difference == pytest.approx(expected)
    assert test.low < expected < test.high < -50
    at_sites = report.read("site-summary").query("indicator == 'mcc'")
    assert len(at_sites) == 12
    assert at_sites["mean"].isna().all()


def test_runs_on_the_same_sites_are_no_new_evidence(made_up, tmp_path):
    sick, sites = np.arange(80) % 2, np.arange(80) // 40
    found = []
    for runs in (1, 10):
        methods = {n: guesses(sick, s, 1).repeat(runs, 0) for n, s in [("anc", 1), ("other", 0.3)]}
        test = made_up(sick, [sites] * runs, methods, "site").read("comparisons").loc["other"]
        found.append([test.p, test.auc_p, test.low, test.high])
        (tmp_path / "study").rename(tmp_path / f"study-{runs}")
    assert found[0] == pytest.approx(found[1])


def test_four_patients_prove_nothing_and_the_pair_keeps_its_row(made_up):
    sick = np.arange(4) % 2
    report = made_up(sick, dealt(4, 2), {"anc": guesses(sick, 50), "wrong": guesses(sick, -50)})
    for name in ("summary", "patient-summary"):
        scores = report.read(name).loc["anc"].set_index("indicator").drop("brier")
        assert (scores["mean"] == 100).all()
        assert (scores.low < 50).all()
    for unit in UNITS:
        test = report.read(unit).loc["wrong"]
        assert (test.test, test.difference, test.auc_difference) == ("not tested", -200, -100)
        assert test[["p", "p_holm", "low", "auc_p"]].isna().all()
        assert test.not_tested.startswith("a class has 2 ")
    assert "Not tested against anc, since a class has 2 " in report.answer
    assert "| -200.0 |  |  | -100.0 |  | not tested |" in report.text


def test_a_class_that_lies_in_one_fold_is_not_tested(made_up):
    sites = np.arange(60) // 20
    sick = (np.arange(60) < 10).astype(int)
    report = made_up(sick, [sites], {"anc": guesses(sick, 2), "coin": guesses(sick, 0)}, "site")
    assert report.read("comparisons").not_tested["coin"] == "all of a class lies in one fold"


@pytest.mark.parametrize("folds", [2, 10])
def test_ten_patients_a_class_are_always_tested(made_up, folds):
    sick, constant = np.arange(20) % 2, np.full((2, 20, 3), 0.4)
    methods = {"anc": constant, "twin": constant, "perfect": guesses(sick, 50)}
    report = made_up(sick, dealt(20, folds, runs=2), methods)
    for unit in UNITS:
        tests = report.read(unit)
        assert tests.p["twin"] == tests.auc_p["twin"] == 1
        assert tests.low["twin"] < 0 < tests.high["twin"]
        assert (tests.difference["perfect"], tests.folds["perfect"]) == (100, folds)
        assert tests.p["perfect"] < 0.001


def test_one_fit_of_each_says_what_it_cannot_show(made_up):
    sick = np.arange(60) % 2
    methods = {"anc": guesses(sick, 2), "coin": guesses(sick, 0)}
    answer = made_up(sick, [0 * sick], methods, "official").answer
    assert "worse than anc: coin" in answer
    assert "another seed may change the verdict" in answer


def test_stored_fits_that_trained_on_held_out_patients_give_way_to_sound_ones(made_up):
    sick, sites = np.arange(40) % 2, np.arange(40) // 20
    assert (
        "were trained on them"
        in made_up(sick, [sites], {"anc": guesses(sick, 50)}, "site", shared=3).text
    )
    report = made_up(sick, [sites], {"anc": guesses(sick, 0)}, "site", shared=3, left_out=9)
    assert "MCC of 100.0" not in report.answer
    assert report.read("table8").split.tolist() == ["site~2", "site"]


def test_a_difference_in_auc_alone_is_not_called_none(made_up):
    sick = np.arange(100) % 2
    methods = {"anc": guesses(sick, 2) / 4, "coin": guesses(sick, 0) / 4}  # all under 0.5
    answer = made_up(sick, dealt(100, 5), methods).answer
    assert "Worse than anc in AUC, but not detectably in MCC: coin." in answer
    assert "No detectable" not in answer
