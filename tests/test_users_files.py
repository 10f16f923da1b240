"""No command replaces a file that it did not write, or loads code that the user did not trust."""

import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn import ensemble, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from anc_lightning import audit, export, predict, report
from anc_lightning.base.outputs import REPORT
from anc_lightning.study.learnt import read_estimator, write_estimator

RELEASED = Path(__file__).parent / "stored/format-1"
RBFNN = ("--method", "rbfnn")
AUDIT = ("dataset.patients=12", "dataset.slices=2", "protocol.size=32", "study=.")


@pytest.fixture
def released():
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)


def write(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def contents():
    files = (path for path in Path().rglob("*") if path.is_file() and ".locks" not in path.parts)
    return {path: path.read_bytes() for path in files}


@pytest.fixture
def refused(command):
    """Run a command that must end with one line and change no file."""

    def call(module, *arguments):
        before, result = contents(), command(module.main, *arguments)
        assert result.status == 1
        assert contents() == before
        (line,) = result.err.splitlines()
        return line

    return call


@pytest.mark.parametrize(
    "name", ["report/paper.tex", "report/Index.html", "report", "study.json", ".lock", "fits"]
)
def test_train_refuses_at_once_where_a_users_file_is_in_the_way(train, name):
    write(name)
    (line,) = train("model=rbfnn", "study=.", status=1).err.splitlines()
    assert Path(name).name in line
    assert contents() == {Path(name): b"mine"}


def test_a_study_lives_among_the_users_other_files(train):
    names = ["report/table1.tex", "audit/index.html", "fits/a", "jobs/a", "datasets/a", "wandb/a"]
    for name in names:
        write(name)
    train("-m", "model=rbfnn", "study=.")
    assert {Path(name).read_text() for name in names} == {"mine"}
    write("report/table7.tex")
    assert "table7.tex" in train("-m", "model=elm_ba", "study=.", status=1).err
    assert not list(Path("fits").glob("*/elm_ba*"))


def test_an_audit_replaces_only_an_audit(command, refused):
    write("audit/index.html")
    assert "index.html" in refused(audit, *AUDIT)
    Path("audit/index.html").rename("audit/notes.html")
    assert command(audit.main, *AUDIT).status == 0
    Path("audit/.manifest.json").unlink()  # as the first release left it
    assert command(audit.main, *AUDIT).status == 0
    assert Path("audit/notes.html").read_text() == "mine"


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("manifest", [None, "{", "7", '{"files": [7]}', '{"files": ["../a"]}'])
def test_a_report_is_not_called_shared_while_unlisted_slices_remain(refused, manifest):
    write("study/report/fig03-preprocessing.png")
    if manifest:
        write("study/report/.manifest.json", manifest)
    assert "fig03-preprocessing.png" in refused(report, "study", "--share")


@pytest.mark.slow
@pytest.mark.usefixtures("released")
def test_a_reports_names_are_known_beforehand_and_sharing_clears_a_killed_one(command):
    assert command(report.main, "study").status == 0
    assert all(re.fullmatch(REPORT.names, f.name) for f in Path("study/report").glob("[!.]*"))
    for name in (".unfinished-abcd1234/misclassified.png", f".{'0' * 32}.png", ".mine"):
        write(f"study/report/{name}")
    assert command(report.main, "study", "--share").status == 0
    assert {file.name for file in Path("study/report").glob(".*")} == {".manifest.json", ".mine"}


@pytest.mark.usefixtures("released")
def test_out_is_never_a_model_a_study_or_another_commands(command, refused):
    write("mine/predictions.csv")
    write("mine/model.json")
    fit = str(next(Path("study").glob("fits/*/rbfnn*/*")))
    for out in ("export", "study", "study/report", fit, "mine"):
        assert out in refused(predict, "study", "slices", *RBFNN, "--out", out, "--overwrite")
    Path("link").symlink_to("export")
    assert "own folder" in refused(predict, "export", "slices", "--out", "link", "--overwrite")

    assert command(predict.main, "study", "slices", *RBFNN, "--out", "study/new").status == 0
    for out in ("study", fit, "study/new", "mine"):
        assert out in refused(export, "study", *RBFNN, "--out", out, "--overwrite")
    assert command(export.main, "study", *RBFNN, "--out", "export", "--overwrite").status == 0
    assert not list(Path("export").rglob("weights.safetensors"))


@pytest.mark.usefixtures("released")
def test_results_never_replace_what_they_were_made_from(command, refused):
    again = ("--out", "out", "--overwrite")
    assert command(predict.main, "export", "slices", "--heatmaps", *again).status == 0
    write("list.csv", f"path\n{next(Path('out/heatmaps').iterdir())}\n")
    for inputs in (
        ["out/predictions.csv"],
        ["slices", "--table", "out/predictions.csv"],
        ["slices", "--masks", "out/heatmaps"],
        ["out/heatmaps"],
        ["list.csv"],
    ):
        assert "among the inputs" in refused(predict, "export", *inputs, *again)
    write("out/summary.csv", "path,label\n../slices/sick.png,COVID\n../slices/well.png,Normal\n")
    assert "summary.csv" in refused(predict, "export", "out/summary.csv", *again)


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize(
    "name",
    [
        "sklearn.datasets._base.makedirs",
        "sklearn.datasets._base.clear_data_home",
        "sklearn.pipeline.clone",
        "sklearn.metrics._scorer.partial",
        "sklearn.utils._testing.TempMemmap",
        "anc_lightning.models.building.build",
        "anc_lightning.models.resnet18.ResNet18",
    ],
)
def test_an_estimators_file_names_no_other_code_without_trust(refused, name):
    for fit in Path("study").glob("fits/*/rbfnn*/*"):
        write_estimator(fit, {"estimator": os.getcwd})
        with zipfile.ZipFile(fit / "estimator.skops") as archive:
            schema = json.loads(archive.read("schema.json"))
        module, _, attribute = name.rpartition(".")
        schema["content"]["estimator"] |= {"__module__": module, "__class__": attribute}
        with zipfile.ZipFile(fit / "estimator.skops", "w") as archive:
            archive.writestr("schema.json", json.dumps(schema))
    assert f"names {name}," in refused(predict, "study", "slices", *RBFNN, "--out", "out")


def test_ordinary_estimators_need_no_trust():
    search = model_selection.GridSearchCV(
        SVC(), {"C": [1, 2]}, scoring="roc_auc", cv=model_selection.StratifiedKFold(2)
    )
    members = [
        make_pipeline(SimpleImputer(), SelectKBest(k=2), KNeighborsClassifier()),
        ensemble.RandomForestClassifier(2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        CalibratedClassifierCV(search, cv=2),
    ]
    features = np.random.default_rng(0).random((20, 3))
    voting = ensemble.VotingClassifier([(str(n), m) for n, m in enumerate(members)], voting="soft")
    write_estimator(Path(), {"estimator": voting.fit(features, np.arange(20) % 2)})
    loaded = read_estimator(Path(), trust=False)["estimator"]
    assert np.allclose(loaded.predict_proba(features), voting.predict_proba(features))
