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

    by_fold = slices.groupby(["method", "run", "fold"]).apply(mcc)
    tests = read("comparisons").set_index("method")
    assert set(tests.against) == {"anc"}
    for method, test in tests.iterrows():
        d = by_fold[method] - by_fold["anc"]
        t = d.mean() / np.sqrt((1 / 6 + 1 / 2) * d.var()) if d.any() else 0
        assert (test.difference, test.p) == pytest.approx((d.mean(), 2 * stats.t.sf(abs(t), 5)))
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


def test_patients_are_compared_by_a_paired_bootstrap(train):
    train("-m", "model=rbfnn,control_histogram", "dataset.patients=72", "dataset.slices=4")
    rows = read("patient-predictions")
    truth = (rows.query("method == 'rbfnn'").label == "COVID").to_numpy()
    ours, theirs = (
        rows.p_COVID[rows.method == m].to_numpy() for m in ("control_histogram", "rbfnn")
    )

    def difference(truth, first, second, axis=-1):
        ranks = stats.rankdata(first, axis=axis) - stats.rankdata(second, axis=axis)
        return 100 * (ranks * truth).sum(axis) / (truth.sum(axis) * (~truth).sum(axis))

    expected = stats.bootstrap(
        (truth, ours, theirs), difference, paired=True, method="percentile", rng=0
    )
    (test,) = read("patient-comparisons").itertuples()
    assert test.auc_difference == pytest.approx(difference(truth, ours, theirs))
    assert (test.auc_low, test.auc_high) == pytest.approx(expected.confidence_interval, abs=1.5)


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
    assert (test.test, test.low > 0, test.p < 0.01) == ("paired bootstrap", True, True)
