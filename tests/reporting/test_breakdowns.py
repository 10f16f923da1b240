from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics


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
    sweep, table = hospitals
    assert "3 folds by site" in train(*sweep, "protocol.split=site").out
    predictions = read("predictions")
    assert predictions.groupby("fold").site.unique().map("".join).tolist() == ["A", "B", "C"]
    expected = predictions.groupby("site").apply(accuracy).to_dict()
    assert read("sites").set_index("site").accuracy.to_dict() == pytest.approx(expected)
    every = read("site-summary").query("indicator == 'accuracy'").set_index("site")
    assert every["mean"].to_dict() == pytest.approx(expected)
    assert "0 to run" in train(*sweep, "protocol.split=site", "protocol.folds=7", "fold=2").out
    assert "out of range" in train(*sweep, "protocol.split=site", "fold=3", status=1).err

    table.loc[0, "site"] = "B"
    table.to_csv("labels.csv", index=False)
    assert "are in two sites" in train(*sweep, "protocol.split=site").out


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
