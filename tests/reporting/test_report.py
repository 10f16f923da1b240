from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics


def read(name):
    return pd.read_csv(f"study/report/{name}.csv")


def test_tables_equal_scikit_learn_on_the_predictions(train):
    out = train(
        "+experiment=ablation_na", "protocol.runs=2", "protocol.epochs=4", "protocol.batch_size=2"
    ).out
    predictions, summary = read("predictions"), read("summary").set_index(["method", "indicator"])
    assert set(predictions.method) == {"anc", "anc+no_attention"}
    assert (predictions.groupby(["run", "patient"]).fold.nunique() == 1).all()

    for method, rows in predictions.groupby("method"):
        runs = []
        for _, run in rows.groupby("run"):
            assert len(run) == 24
            truth, guess = run.label == "COVID", run.predicted == "COVID"
            assert guess.equals(run.p_COVID >= run.p_Normal)
            precision = metrics.precision_score(truth, guess, zero_division=np.nan)
            runs.append(
                {
                    "sensitivity": metrics.recall_score(truth, guess),
                    "specificity": metrics.recall_score(~truth, ~guess),
                    "precision": precision,
                    "accuracy": metrics.accuracy_score(truth, guess),
                    "f1": metrics.f1_score(truth, guess),
                    "mcc": metrics.matthews_corrcoef(truth, guess),
                    "fmi": np.sqrt(precision * metrics.recall_score(truth, guess)),
                    "auc": metrics.roc_auc_score(truth, run.p_COVID),
                }
            )
        for indicator, values in (100 * pd.DataFrame(runs)).items():
            mean, sd = summary.loc[(method, indicator), ["mean", "sd"]]
            expected = (np.mean(values.to_numpy()), np.std(values.to_numpy(), ddof=1))
            assert (mean, sd) == pytest.approx(expected, nan_ok=True, abs=1e-9)
        mean, sd = summary.loc[(method, "auc"), ["mean", "sd"]]
        assert f"{mean:.2f} ± {sd:.2f}" in out.partition("Table 7")[2]

    outputs = [*Path("study/report").iterdir(), *Path("study").glob("fits/*/*/*/*.*")]
    assert [file for file in outputs if b"synthetic" not in file.read_bytes()] == []
    assert len(list(Path("study").glob("fits/*/*/*/weights.safetensors"))) == 4


def test_a_run_with_a_missing_fold_is_named_and_never_pooled(train):
    train("-m", "run=0")
    out = train("run=1", "fold=1").out
    fold = read("predictions").query("run == 1")
    assert f"accuracy {100 * (fold.label == fold.predicted).mean():.1f}" in out
    assert "run 1 lacks fold 0" in out
    assert "after 1 epoch at 32 pixels" in out
    assert set(read("runs").run) == {0}
    assert read("summary").sd.isna().all()


def test_a_second_dataset_is_table_6_and_may_have_more_classes(train, pictures):
    train("-m")
    out = train(
        "-m", "dataset=custom", f"dataset.path={pictures(classes='ABC')}", "protocol=demo"
    ).out
    assert "Table 6. anc on custom" in out
    assert "Macro averages" in out
    assert "no patient id" in out
    assert "Table 5. anc on phantom (synthetic)" in Path("study/report/tables.md").read_text()
    assert set(read("predictions").filter(like="p_")) == {
        "p_COVID",
        "p_Normal",
        "p_A",
        "p_B",
        "p_C",
    }


def test_the_positive_class_can_change_without_a_refit(train):
    train("-m", "dataset.patients=13")
    before = read("summary").set_index("indicator")["mean"]
    assert "0 to run" in train("-m", "dataset.patients=13", "dataset.positive=Normal").out
    after = read("summary").set_index("indicator")["mean"]
    assert before.sensitivity != before.specificity
    assert (after.sensitivity, after.specificity) == (before.specificity, before.sensitivity)


def test_users_text_stays_text(train, pictures):
    root = pictures(classes=("=1+1", "[red]<b>x|"))
    out = train("-m", "dataset=custom", f"dataset.path={root}", "dataset.positive=[red]<b>x|").out
    assert "Positive class: [red]<b>x|." in out
    assert set(read("predictions").label) == {"'=1+1", "[red]<b>x|"}
    assert r"[red]\<b\>x\|" in Path("study/report/tables.md").read_text()
