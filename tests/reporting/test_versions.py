from pathlib import Path

import pandas as pd
import pytest


def leader():
    return pd.read_csv("study/report/table5.csv").dataset.unique().tolist()


@pytest.mark.parametrize("corrected", ["labels.csv", "labels-v2.csv"])
def test_the_report_leads_with_the_labels_that_were_used_last(train, pictures, corrected):
    files = sorted(pictures(count=8, per_patient=2).rglob("*.png"))
    table = pd.DataFrame(
        [(f, *f.parts[-3:-1]) for f in files], columns=["path", "label", "patient"]
    )

    def run(rows, name):
        rows.to_csv(name, index=False)
        return train("-m", "model=rbfnn", "dataset=custom", f"dataset.path={name}").out

    run(table, "labels.csv")
    out = run(table.assign(label=table.label.mask(table.index < 2, "Normal"))[:-1], corrected)
    change = "2 slices changed label and 1 slice went out"
    assert f"These data replace custom, whose results are out of date: {change}." in out
    assert leader() == ["custom~2"]
    assert pd.read_csv("study/report/table8.csv").dataset.tolist() == ["custom~2", "custom"]
    assert change in Path("study/report/table6.md").read_text().partition("Out of date")[2]

    assert "0 to run" in run(table, "labels.csv")
    assert leader() == ["custom"]


def test_another_dataset_of_the_same_name_replaces_nothing(train):
    for seed in (0, 1):
        out = train("-m", "model=rbfnn", f"dataset.seed={seed}").out
    assert "out of date" not in out
    assert leader() == ["phantom"]
