"""Every figure of a report, worked out again from predictions.csv alone."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import anc_lightning.report
from anc_lightning.study.results import read_predictions, read_results
from anc_lightning.study.store import Study

PHANTOM = ["dataset.patients=24", "dataset.slices=3", "protocol.runs=2", "protocol.folds=3"]


def read(name):
    return pd.read_csv(f"study/report/{name}.csv")


def indicators(rows):
    truth, guess = rows.label == "COVID", rows.p_COVID >= rows.p_Normal
    precision = metrics.precision_score(truth, guess, zero_division=np.nan)
    return 100 * pd.Series(
        {
            "sensitivity": metrics.recall_score(truth, guess),
            "specificity": metrics.recall_score(~truth, ~guess),
            "precision": precision,
            "accuracy": metrics.accuracy_score(truth, guess),
            "f1": metrics.f1_score(truth, guess),
            "mcc": metrics.matthews_corrcoef(truth, guess),
            "fmi": np.sqrt(precision * metrics.recall_score(truth, guess)),
            "auc": metrics.roc_auc_score(truth, rows.p_COVID),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, guess),
            "npv": metrics.precision_score(~truth, ~guess, zero_division=np.nan),
            "pr_auc": metrics.average_precision_score(truth, rows.p_COVID),
            "brier": metrics.brier_score_loss(truth, rows.p_COVID),
        }
    )


def mcc(rows):
    return 100 * metrics.matthews_corrcoef(rows.label, rows.predicted)


def test_tables_and_tests_equal_scikit_learn_and_scipy(train, command):
    train("+experiment=table8", "model=anc,elm_ba,rbfnn,control_histogram", *PHANTOM)
    slices = read("predictions")
    assert slices.predicted.equals(
        slices.p_COVID.ge(slices.p_Normal).map({True: "COVID", False: "Normal"})
    )
    patients = slices.groupby(["method", "run", "patient", "label"])[["p_COVID", "p_Normal"]].mean()
    for name, rows in [("summary", slices), ("patient-summary", patients.reset_index())]:
        runs = rows.groupby(["method", "run"]).apply(indicators).groupby("method")
        summary = read(name).set_index(["method", "indicator"])
        assert len(summary) == 5 * 12
        for column, values in [("mean", runs.mean(skipna=False)), ("sd", runs.std(skipna=False))]:
            assert summary[column].to_dict() == pytest.approx(
                values.stack().to_dict(), abs=1e-9, nan_ok=True
            )

    summary, table8 = read("summary").set_index(["method", "indicator"]), read("table8")
    assert table8.method.iloc[-1] == "control_histogram"
    assert set(table8.method[:-1]) == {"anc", "elm_ba", "rbfnn"}
    assert table8.mcc[:-1].is_monotonic_decreasing
    assert read("table7").method.tolist() == ["anc", "anc+no_attention"]
    mean, sd = summary.loc[("rbfnn", "auc"), ["mean", "sd"]]
    assert re.search(
        rf"RBFNN .* {mean:.2f} ± {sd:.2f} \|\n", Path("study/report/table8.md").read_text()
    )

    tests = read("comparisons").set_index("method")
    assert set(tests.against) == {"anc"}
    for name, column in [("mcc", "difference"), ("auc", "auc_difference")]:
        pooled = summary["mean"][:, name]
        assert tests[column].to_dict() == pytest.approx((pooled.drop("anc") - pooled.anc).to_dict())
    smaller, larger = tests.p[["elm_ba", "rbfnn"]].sort_values()
    assert sorted(tests.p_holm[["elm_ba", "rbfnn"]]) == pytest.approx(
        [min(1, 2 * smaller), min(1, max(2 * smaller, larger))]
    )
    assert tests.p_holm["anc+no_attention"] == tests.p["anc+no_attention"]
    assert np.isnan(tests.p_holm["control_histogram"])
    assert "Attention made no detectable difference" in Path("study/report/table7.md").read_text()

    assert command(anc_lightning.report.main, "study", "--against", "rbfnn").status == 0
    against = read("comparisons").set_index("method")
    assert against.against[["anc", "anc+no_attention"]].tolist() == ["rbfnn", "anc"]
    assert against.difference["anc"] == pytest.approx(-tests.difference["rbfnn"])
    mistyped = command(anc_lightning.report.main, "study", "--against", "rbfn")
    assert (mistyped.status, "Did you mean rbfnn?" in mistyped.err) == (1, True)


def test_patients_are_compared_as_delong_would_with_the_luck_of_folds_added(made_up):
    rng, sick = np.random.default_rng(0), np.arange(200) % 2 == 1
    evidence = {
        name: rng.normal(skill * sick[:, None], 1, (1, 200, 2))
        for name, skill in [("anc", 1), ("other", 0.5)]
    }
    methods = {name: stats.norm.cdf(values) for name, values in evidence.items()}
    means = [p[0].mean(1) for p in methods.values()]
    wins = np.subtract(*((p[sick, None] > p[~sick]).astype(float) for p in means[::-1]))
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / 100 for axis in (0, 1)))
    margin = 100 * error * stats.t.ppf(0.975, 99)

    one_fit = made_up(sick, [0 * sick], methods, "official").read("patient-comparisons").iloc[0]
    assert one_fit.auc_difference == pytest.approx(100 * wins.mean())
    assert one_fit.auc_high - one_fit.auc_difference == pytest.approx(margin, rel=0.01)
    both = made_up(sick, [np.arange(200) // 20], methods).read("patient-comparisons")
    assert 1.2 < (both.auc_high - both.auc_difference).iloc[1] / margin < 2


def test_patients_of_two_labels_are_left_out_and_counted(train, pictures):
    root = pictures(count=12, per_patient=2)
    (root / "Normal/patient-Normal-0").rename(root / "Normal/patient-COVID-0")
    train("-m", "model=rbfnn", "dataset=custom", f"dataset.path={root}")
    assert len(read("patient-predictions")) == 10
    assert "1 patients with more than one label" in Path("study/report/tables.md").read_text()


def test_a_tuned_row_takes_each_folds_setting_from_validation_alone(train):
    sweep = ["-m", "model=rbfnn", "model.estimator.centres=2,5,20", *PHANTOM]
    out = train(*sweep, "protocol.validation=0.3").out
    assert "RBFNN[tuned] has an MCC of" in out
    study, merits = Study(Path("study")), {}
    for results in read_results(study):
        rows = read_predictions(study, results.records, "validation")
        for position, fold in rows.groupby(["run", "fold"]):
            assert not set(fold["slice"]) & set(
                results.predictions.set_index(["run", "fold"]).sort_index().loc[position, "slice"]
            )
            truth = results.catalogue.label[fold["slice"]] == "COVID"
            merits.setdefault(position, {})[results.method["label"]] = (
                round(metrics.matthews_corrcoef(truth, fold.p0 >= fold.p1), 9),
                -metrics.brier_score_loss(truth, fold.p0),
            )
    chosen = {position: max(own, key=own.get) for position, own in merits.items()}
    assert read("tuning").set_index(["run", "fold"]).setting.to_dict() == chosen
    assert len(set(chosen.values())) > 1
    given = read("predictions").groupby(["method", "run", "fold"]).p_COVID.apply(list)
    assert all(given["rbfnn[tuned]", *at] == given[label, *at] for at, label in chosen.items())


def test_without_validation_the_report_says_that_the_best_was_chosen_on_test(train):
    out = train("-m", "model=rbfnn", "model.estimator.centres=2,5", "protocol.validation=0").out
    assert "chosen on test folds" in out
    assert "tuned]" not in "".join(read("summary").method)


def test_ucsd_has_a_shortcut_in_its_metadata(train, real_data):
    ucsd = ["dataset=ucsd", f"dataset.path={real_data / 'ucsd-covid-ct'}"]
    out = train("-m", "model=control_metadata", "protocol.folds=5", *ucsd).out
    (accuracy,) = re.findall(
        r"Shortcut: File metadata alone gives (\S+)% accuracy", out.partition("Table 5")[2]
    )
    assert float(accuracy) == pytest.approx(92, abs=3)
    assert "Shortcut" in Path("study/report/table8.tex").read_text()

    train("-m", "model=rbfnn,control_metadata", "protocol.split=official", *ucsd)
    (test,) = read("comparisons").itertuples()
    scores = read("predictions").query("split == 'official'").groupby("method").apply(mcc)
    assert test.difference == pytest.approx(scores["control_metadata"] - scores["rbfnn"])
    assert (test.test, test.low > 0, test.p < 0.01) == ("jackknife t", True, True)
