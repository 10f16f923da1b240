from pathlib import Path

import pandas as pd
import pytest

from anc_lightning.inference import load_model
from anc_lightning.study import versions
from anc_lightning.sweep import identity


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
    change = "2 slices changed label, 1 slice went out"
    assert f"These data replace custom, whose results are out of date: {change}." in out
    assert leader() == ["custom~2"]
    assert pd.read_csv("study/report/table8.csv").dataset.tolist() == ["custom~2", "custom"]
    assert change in Path("study/report/table6.md").read_text().partition("Out of date")[2]
    assert load_model("study").saved.notes == []
    (note,) = load_model("study", dataset="custom").saved.notes
    assert note.startswith("Out of date: these data were replaced by custom~2")

    assert "0 to run" in run(table, "labels.csv")
    assert leader() == ["custom"]


@pytest.mark.parametrize("other", ["dataset.seed=1", "dataset.patients=14"])
def test_other_data_or_a_subgroup_replace_nothing(train, other):
    train("-m", "model=rbfnn", other)
    assert "out of date" not in train("-m", "model=rbfnn").out
    assert leader() == ["phantom"]


def test_a_mended_method_takes_the_lead_from_its_old_fits(train, monkeypatch):
    train("-m", "model=rbfnn")
    monkeypatch.setattr(identity, "REVISION", 2)
    out = train("-m", "model=rbfnn").out
    assert "Table 5. RBFNN[revision=2] on" in out
    assert "RBFNN[revision=2] has an MCC of" in out
    assert "RBFNN (out of date)" in out
    assert load_model("study").description.method == "rbfnn[revision=2]"
    assert "replaced by rbfnn[revision=2]" in load_model("study", method="rbfnn").saved.notes[0]


def test_pretrained_weights_make_a_rival_and_replace_nothing():
    def method(pretrained, revision):
        settings = {"model": {"network": {"pretrained": pretrained}}, "revision": revision}
        return {"model": "resnet18", "ablation": None, "settings": settings}

    mended = method(True, "1-statistics")
    assert versions._are_one_method(method(True, 1), mended)
    assert not versions._are_one_method(method(False, 1), mended)
