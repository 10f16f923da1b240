"""Each folder format-N holds what a release stored, and the results that it gave. See make.sh."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from anc_lightning import export, predict, report

HERE = Path(__file__).parent


@pytest.fixture(autouse=True, params=sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
def _stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def assert_as_released(file, name):
    """Later releases may add columns, and mend how intervals and tests are worked out."""
    expected = pd.read_csv(f"expected/{name}.csv")
    assert set(expected) <= set(pd.read_csv(file))
    expected = expected.drop(
        columns=expected.filter(regex="low$|high$|^(test|difference|p|p_holm)$")
    )
    pd.testing.assert_frame_equal(pd.read_csv(file)[expected.columns], expected, atol=1e-4)


def test_a_stored_study_gives_the_same_report(command):
    assert command(report.main, "study").status == 0
    for name in ("summary", "predictions", "comparisons", "explanations"):
        assert_as_released(f"study/report/{name}.csv", name)
    mcc = (
        pd.read_csv("expected/summary.csv").query("indicator == 'mcc'").set_index("method")["mean"]
    )
    for test in pd.read_csv("study/report/comparisons.csv").itertuples():
        assert test.low < test.difference == pytest.approx(mcc[test.method] - mcc[test.against])
    assert Path("study/report/fig15-heatmaps.png").exists()


@pytest.mark.parametrize("method", ["narrow", "rbfnn"])
def test_a_stored_study_predicts_and_exports(command, method):
    assert command(export.main, "study", "--method", method, "--out", "new").status == 0
    for out, model in [("first", ["study", "--method", method]), ("second", ["new"])]:
        assert command(predict.main, *model, "slices", "--out", out).status == 0
        assert_as_released(f"{out}/predictions.csv", method)


def test_a_stored_export_predicts_and_explains(command):
    assert command(predict.main, "export", "slices", "--out", "out", "--heatmaps").status == 0
    assert_as_released("out/predictions.csv", "narrow")
    assert len(list(Path("out/heatmaps").iterdir())) == 2


def test_a_stored_study_takes_a_new_method_on_its_folds(train):
    train("-m", "model=elm_ba", "dataset.patients=8")
    folds = pd.read_csv("study/report/predictions.csv").pivot(
        index="slice", columns="method", values="fold"
    )
    assert folds.elm_ba.equals(folds.narrow)
