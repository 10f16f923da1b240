import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from anc_lightning import report
from anc_lightning.study.store import Study


def labels(kind="methods"):
    return [entry["label"] for entry in getattr(Study(Path("study")), kind).values()]


def test_each_change_that_matters_is_stored_beside_the_old_result(train):
    for change in (
        [],
        ["model.optimizer.lr=0.0001"],
        ["protocol.epochs=2", "ablation=no_attention"],
        ["protocol.epochs=2"],
        ["dataset.crop=3"],
        ["augmentation=albumentations"],
        ["seed=1"],
        ["protocol.folds=3"],
        ["protocol.split=slice"],
        ["dataset.seed=1"],
    ):
        assert "0 finished, 1 to run" in train(*change).out
    assert labels() == [
        "anc",
        "anc[optimizer.lr=0.0001]",
        "anc+no_attention[epochs=2]",
        "anc[epochs=2]",
        "anc[crop=[3,3,3,3]]",
        "anc[augmentation=albumentations]",
    ]
    assert labels("splits") == [
        "patient",
        "patient[seed=1]",
        "patient[folds=3]",
        "slice",
        "patient",
    ]
    assert labels("datasets") == ["phantom", "phantom~2"]


def test_changes_that_cannot_matter_run_nothing(train):
    train()
    Path("study").rename("moved")
    same = [
        "model.optimizer.lr=0.001",
        "protocol.runs=5",
        "dataset.crop=[0,0,0,0]",
        "cache=elsewhere",
    ]
    harmless = ["logger.mode=offline", "gradcam.layer=blocks.2", "trainer.keep_weights=none"]
    out = train("study=moved", *same, *harmless, "augmentation.rotation_limit=30").out
    assert "1 finished, 0 to run" in out
    assert "keep the overlays that they made with gradcam.layer=null" in out


def test_saved_folds_are_checked_before_each_fit(train):
    train("fold=0")
    (file,) = Path("study").glob("splits/*/run0.csv")
    folds = pd.read_csv(file)
    folds.loc[0, "fold"] = 1 - folds.fold[0]
    folds.to_csv(file, index=False)
    assert "two sides of a saved fold" in train("fold=1", status=1).err


@pytest.mark.parametrize(
    "pattern", ["study.json", "datasets/*/*.csv", "fits/*/*/*/predictions.csv"]
)
def test_a_truncated_file_is_named(train, command, pattern):
    train()
    (file,) = Path("study").glob(pattern)
    file.write_bytes(file.read_bytes()[:-150])
    result = command(report.main, "study")
    assert result.status == 1
    assert f"error: {file.parent}" in result.err


def test_other_folders_and_newer_formats_are_refused(train, command):
    assert "not a study" in command(report.main, ".").err
    train()
    index = json.loads(Path("study/study.json").read_text())
    Path("study/study.json").write_text(json.dumps(index | {"format": 2}))
    assert "Upgrade" in command(report.main, "study").err


def test_a_moved_study_reports_the_same_without_its_data(train, command, pictures):
    root = pictures()
    train("-m", "dataset=custom", f"dataset.path={root}", "report.page=true")
    before = {file.name: file.read_bytes() for file in Path("study/report").iterdir()}
    shutil.rmtree(root)
    shutil.rmtree("study/report")
    Path("study").rename("moved")
    assert "Table 5" in command(report.main, "moved").out
    assert {file.name: file.read_bytes() for file in Path("moved/report").iterdir()} == before
