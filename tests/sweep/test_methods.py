import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io

from anc_lightning.data.dataset import Phantom, load_dataset
from anc_lightning.data.preprocessing import Crop
from anc_lightning.models import wavelets
from anc_lightning.reporting.build import build_report
from anc_lightning.training.estimator import predict

ROOT = Path(__file__).parents[2]
NINE = "elm_ba rbfnn we_bbo wre dcnn_sp googlenet_cod resnet18 resnet50 covnet"
CONTROLS = ["control_metadata", "control_histogram", "control_border"]


@pytest.mark.slow
def test_make_reproduces_table_8_on_any_path_without_a_download(pictures, tmp_path):
    root = pictures("my scans, 'a' $(b) é", per_patient=1)
    arguments = (
        f"study={tmp_path / 'study'} protocol.size=32 protocol.epochs=1 protocol.folds=2 "
        "logger.mode=disabled report.page=false trainer.keep_weights=none"
    )
    result = subprocess.run(
        [
            *["make", "--no-print-directory", "reproduce-table8", f"DATA={root}", "PROTOCOL=demo"],
            # This environment as it is, whether or not make set it up.
            *[f"ARGS={arguments}", f"BIN={Path(sys.executable).parent}", "INSTALLED="],
        ],
        cwd=ROOT,
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": "none", "TORCH_HOME": "none"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    table = pd.read_csv("study/report/table8.csv")
    assert table.method[10:].tolist() == CONTROLS
    assert set(table.method[:10]) == {"anc", *NINE.split()}
    scratch = table.method[table.name.str.endswith("(from scratch)")]
    assert set(scratch) == {"googlenet_cod", "resnet18", "resnet50", "covnet"}
    assert pd.read_csv("study/report/table7.csv").name.tolist() == ["ANC", "ANC-NA"]
    predictions = pd.read_csv("study/report/predictions.csv")
    assert (predictions.groupby("path").fold.nunique() == 1).all()
    assert len(list(Path("study").glob("fits/*/*/run0-fold0/heatmaps.npz"))) == 7


def test_weights_that_cannot_be_had_stop_the_sweep_before_it_starts(start_train, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    process = start_train("-m", "model=rbfnn,resnet18", "protocol.from_scratch=[covnet]", **offline)
    (line,) = process.communicate()[1].splitlines()
    assert "resnet18 with its pretrained weights" in line
    assert "protocol.from_scratch=[resnet18]" in line
    assert (process.returncode, Path("study").exists()) == (1, False)


def test_any_timm_classifier_runs(train):
    out = train("-m", "model=rbfnn,timm", "model.name=test_resnet,test_vit").out
    assert "timm:test_vit (from scratch)" in out
    assert set(pd.read_csv("study/report/table8.csv").method) == {
        "rbfnn",
        "timm:test_resnet",
        "timm:test_vit",
    }


def test_features_are_computed_once_for_a_dataset(train, monkeypatch):
    calls, histograms = [], wavelets._histograms
    monkeypatch.setattr(wavelets, "_histograms", lambda *a: calls.append(a) or histograms(*a))
    train("-m", "model=rbfnn,elm_ba", "protocol.runs=2", "cache=own")
    train("-m", "model=we_bbo", "cache=own")
    assert len(calls) == 1
    train("model=rbfnn", "dataset.crop=10", "cache=own")
    assert len(calls) == 2


def test_an_estimator_is_not_refitted_for_a_networks_settings(train):
    train("-m", "model=rbfnn")
    changed = ["protocol.epochs=9", "augmentation=albumentations"]
    assert "0 to run" in train("-m", "model=rbfnn", *changed).out


def test_a_saved_estimator_gives_the_stored_probabilities(train):
    train("model=wre")
    (file,) = Path("study").rglob("estimator.skops")
    fitted = skops.io.load(file, trusted=["anc_lightning.models.wre.WRE"])
    dataset = load_dataset(Phantom(12, 2, 0), 32, Crop(), None, Path("cache"))
    stored = pd.read_csv(file.with_name("predictions.csv"))
    expected = predict(fitted, wavelets.renyi_entropies(dataset)[stored["slice"]])
    assert np.allclose(stored[["p0", "p1"]], expected, atol=1e-6)


def test_a_failed_method_is_named_and_costs_the_others_nothing(train):
    result = train("-m", "model=we_bbo", "model.estimator.elites=99,2", status=1)
    assert "2 of 4 fits failed" in result.err
    assert "every fit failed: we_bbo[estimator.elites=99]" in result.out
    assert pd.read_csv("study/report/table8.csv").method.tolist() == ["we_bbo"]


def test_an_experiment_may_choose_the_model(train):
    Path("own/experiment").mkdir(parents=True)
    Path("own/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /model: rbfnn\n"
    )
    train("--config-dir", "own", "+experiment=mine")
    (method,) = json.loads(Path("study/study.json").read_text())["methods"].values()
    assert method["label"] == "rbfnn"


OWN = """
import numpy as np

def features(dataset, table):
    return np.loadtxt(table)[:, None] * dataset.pixels.mean((1, 2))[:, None]

class Bare:
    def fit(self, features, labels):
        assert features.min() >= 0
        self.share = labels.mean()

    def predict_proba(self, features):
        return np.tile([1 - self.share, self.share], (len(features), 1))
"""


def test_a_file_in_a_models_settings_is_tracked_but_never_named(train, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("bare_model.py").write_text(OWN)
    Path("own/model").mkdir(parents=True)
    Path("own/model/bare.yaml").write_text(
        "name: bare\nraw_features: true\nestimator: {_target_: bare_model.Bare}\n"
        "features: {_target_: bare_model.features, table: null}\n"
    )
    Path("secret").mkdir()
    sweep = ["-m", "--config-dir", "own", "model=bare", "model.features.table=secret/table.txt"]
    for value in (1, 2):
        np.savetxt("secret/table.txt", np.full(24, value))
        assert "0 finished" in train(*sweep, "logger.mode=offline").out
    assert "tuned" not in Path("study/report/table8.csv").read_text()
    build_report(Path("study"), share=True, page=False)
    wandb = [*Path("study/wandb").rglob("*.wandb"), *Path("study/wandb").rglob("*.table.json")]
    for file in [*wandb, *Path("study/report").iterdir()]:
        assert b"secret" not in file.read_bytes(), file
