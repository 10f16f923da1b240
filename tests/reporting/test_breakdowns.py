import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics

from anc_lightning.inference import load_model
from anc_lightning.sweep import estimator_job


def read(name):
    return pd.read_csv(f"study/report/{name}.csv")


def accuracy(rows):
    return 100 * metrics.accuracy_score(rows.label, rows.predicted)


def test_the_leakage_experiment_says_how_much_a_split_by_slice_flatters(train):
    # A forest on the border can only recognise the patient.
    phantom = ["dataset.patients=72", "dataset.slices=4", "protocol.folds=3"]
    out = train("+experiment=leakage", "model=control_border", *phantom).out
    by_split = read("predictions").groupby("split").apply(accuracy)
    row = read("leakage").set_index("indicator").loc["accuracy"]
    assert (row.by_slice, row.by_patient) == pytest.approx((by_split["slice"], by_split["patient"]))
    assert 15 < row.low < row.difference < row.high
    assert f"by slice flatters Image border alone: accuracy +{row.difference:.1f}" in out


@pytest.fixture
def hospitals(pictures):
    root = pictures(count=12, per_patient=2)
    files = sorted(root.rglob("*.png"))
    rows = [
        (
            file.relative_to(root.parent),
            file.parts[-3],
            file.parts[-2],
            "ABC"[int(file.parts[-2][-1]) % 3],
        )
        for file in files
    ]
    table = pd.DataFrame(rows, columns=["path", "label", "patient", "site"])
    table.to_csv("labels.csv", index=False)
    return ["-m", "model=rbfnn", "dataset=custom", "dataset.path=labels.csv"], table


def test_each_site_is_held_out_in_turn_and_has_its_own_figures(train, hospitals):
    sweep, _ = hospitals
    assert "3 folds by site" in train(*sweep, "protocol.split=site").out
    predictions = read("predictions")
    assert predictions.groupby("fold").site.unique().map("".join).tolist() == ["A", "B", "C"]
    expected = predictions.groupby("site").apply(accuracy).to_dict()
    assert read("sites").set_index("site").accuracy.to_dict() == pytest.approx(expected)
    every = read("site-summary").query("indicator == 'accuracy'").set_index("site")
    assert every["mean"].to_dict() == pytest.approx(expected)
    assert "0 to run" in train(*sweep, "protocol.split=site", "protocol.folds=7", "fold=2").out
    assert "out of range" in train(*sweep, "protocol.split=site", "fold=3", status=1).err


@pytest.mark.parametrize("split", ["site", "official"])
def test_a_patient_who_is_held_out_is_never_trained_on(train, hospitals, monkeypatch, split):
    sweep, table = hospitals
    table["split"] = table.site.map({"A": "train", "B": "val", "C": "test"})
    moved = table.query("site == 'A'").groupby("label").head(1).index
    table.loc[moved, ["site", "split"]] = [["C", "test"], ["B", "val"]]
    table.to_csv("labels.csv", index=False)
    fitted, fit = [], estimator_job.fit_estimator
    monkeypatch.setattr(
        estimator_job, "fit_estimator", lambda *a: fitted.append(set(a[3])) or fit(*a)
    )

    out = train(*sweep, f"protocol.split={split}").out
    held_out = read("predictions").groupby("fold").group.agg(set)
    assert len(fitted) == len(held_out)
    assert not any(map(set.intersection, fitted, held_out))
    assert len(read("predictions")) == (24 if split == "site" else 9)
    assert "2 patients, with their near-duplicates, are in two" in out
    assert f"leaves out {4 if split == 'site' else 2} slices" in out
    members = load_model("study").saved.members
    records = sorted(Path("study").glob("fits/*/*/*/fit.json"))
    assert [len(own.trained_on) for own in members] == [
        json.loads(file.read_text())["trained_on"] for file in records
    ]
    assert "were left out of training" in Path("study/report/methods.txt").read_text()


def test_hospitals_that_share_all_their_ids_are_refused_before_any_fit(train, hospitals):
    sweep, table = hospitals
    table.assign(site=["A", "B"] * 12).to_csv("labels.csv", index=False)
    (line,) = train(*sweep, "protocol.split=site", status=1).err.splitlines()
    assert "give each an id of their own" in line
    assert not Path("study").exists()


def test_one_hospital_under_several_spellings_is_one_site(load, hospitals):
    table = hospitals[1]
    bern = ["Inselspital Bern", "Inselspital, Bern", "INSELSPITAL-BERN.", "Inselspital Bern"]
    others = [
        "Zürich (USZ)",
        "Zurich USZ",
        "Zurich USZ",
        "Site 1.1",
        "Site 11",
        "東京",
        "京都",
        "Site 2",
    ]
    table.assign(site=(bern + others) * 2).to_csv("labels.csv", index=False)
    assert set(load("labels.csv").catalogue.site) == {bern[0], *others[1:]}


def test_every_output_says_that_groups_were_inferred(train, pictures):
    sweep = ["-m", "model=rbfnn,elm_ba", "dataset=custom", f"dataset.path={pictures()}"]
    assert "2 folds by inferred group" in train(*sweep).out
    outputs = [*Path("study/report").glob("[!.]*"), *Path("study").glob("fits/*/*/*/fit.json")]
    assert {file.stem for file in outputs if "inferred" not in file.read_text()} == {"paper"}


def test_datasets_with_different_crops_stand_side_by_side(train, pictures):
    train("-m", "model=rbfnn")
    train("-m", "model=rbfnn", "dataset=custom", f"dataset.path={pictures()}", "dataset.crop=2")
    (row,) = (
        line
        for line in Path("study/report/table8-datasets.md").read_text().splitlines()
        if "RBFNN" in line
    )
    scores = read("summary").query("indicator in ('mcc', 'auc')")["mean"]
    assert row == f"| RBFNN | {' | '.join(f'{score:z.2f}' for score in scores)} |"
