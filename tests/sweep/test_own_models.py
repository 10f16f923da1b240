"""A user's own features, networks and optimisers: never stale, never ignored, never blamed."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import anc_lightning.predict
from anc_lightning.base import source
from anc_lightning.inference import load_model
from tests.conftest import as_a_new_process

CODE = """
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

def check():
    if Path("broken").exists():
        open("no-such-table")  # the fault

def features(dataset, folder=None):
    check()
    with open("calls", "a") as calls:
        calls.write("x" * hasattr(dataset, "labels"))  # which only a whole dataset has
    return dataset.pixels[:, int(Path("row").read_text())]

def noise(dataset):
    features(dataset)
    return np.random.default_rng().random((len(dataset.pixels), 2))

class Net(nn.Sequential):
    def __init__(self, num_classes, start="plain", width=4, folder=None):
        super().__init__(
            nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Dropout()),
            nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, num_classes),
        )
        if start == "tried":
            self(torch.rand(2, 1, 8, 8))
        elif start != "plain":
            self[0][1].running_mean.fill_(100)
        if start == "frozen":
            self[0].requires_grad_(False)
        if start == "eval":
            self[0].eval()

class Fragile(Net):
    def forward(self, slices):
        check()
        if self.training and Path("broken-in-training").exists():
            return 1 / 0
        return super().forward(slices)

class Wrapper(pl.LightningModule):
    def __init__(self, num_classes):
        super().__init__()
        self.net = Net(num_classes)

    def forward(self, slices):
        return self.net(slices)

class Trainer(Wrapper):
    def training_step(self, batch): ...

def two_rates(parameters, lr):
    *body, bias = parameters
    return torch.optim.SGD([{"params": body, "lr": 0}, {"params": [bias]}], lr=lr)
"""
FAULT = 1 + CODE.splitlines().index('        open("no-such-table")  # the fault')
FEATURES = ["--config-dir", "own", "model=mine"]
NETWORK = ["--config-dir", "own", "model=net"]


@pytest.fixture(autouse=True)
def _own_files(_scratch):
    Path("own_code.py").write_text(CODE)
    Path("row").write_text("10")
    Path("own/model").mkdir(parents=True)
    Path("own/model/mine.yaml").write_text(
        "name: mine\nfeatures: {_target_: own_code.features}\n"
        "estimator: {_target_: sklearn.naive_bayes.GaussianNB}\n"
    )
    Path("own/model/net.yaml").write_text(
        "name: net\nnetwork: {_target_: own_code.Net, start: plain}\n"
        "optimizer: {_target_: torch.optim.SGD, lr: 0.1}\n"
    )
    with as_a_new_process("own_code"):
        yield


def methods(study="study"):
    return list(json.loads(Path(study, "study.json").read_text())["methods"].values())


def weights():
    (file,) = Path("study").rglob("weights.safetensors")
    return load_file(file)


def test_features_are_computed_once_a_command_and_new_values_make_a_new_method(train):
    train("-m", *FEATURES)
    assert Path("calls").read_text() == "x"
    assert "0 to run" in train("-m", *FEATURES).out
    Path("row").write_text("16")
    assert "0 finished" in train("-m", *FEATURES).out
    assert Path("calls").read_text() == "xxx"
    table = pd.read_csv("study/report/predictions.csv").pivot_table("p_COVID", "slice", "method")
    assert not np.allclose(table["mine"], table["mine[features=changed]"])
    assert "tuned" not in Path("study/report/table8.csv").read_text()

    assert load_model("study", trust=True).description.method == "mine[features=changed]"
    with pytest.raises(ValueError, match="a file that they read has changed"):
        load_model("study", method="mine", trust=True)
    assert load_model("study", method="mine", trust=True, edited=True).classes


@pytest.mark.slow
def test_features_are_kept_if_their_yaml_asks(train):
    train(*FEATURES, "+model.cache_features=true", "cache=cache")
    Path("row").write_text("16")
    assert "0 to run" in train(*FEATURES, "+model.cache_features=true", "cache=cache").out
    assert Path("calls").read_text() == "x"


@pytest.mark.slow
def test_own_features_have_one_label_on_every_dataset(train):
    train("-m", *FEATURES, "dataset.seed=0,1")
    assert [method["label"] for method in methods()] == ["mine", "mine"]
    assert Path("calls").read_text() == "xx"
    assert load_model("study", method="mine", dataset="phantom~2", trust=True).classes


@pytest.mark.slow
def test_workers_fit_the_values_that_the_command_computed(start_train):
    launcher = ["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    process = start_train(*launcher, *FEATURES, "model.features._target_=own_code.noise")
    assert (process.communicate()[1], process.returncode) == ("", 0)
    assert Path("calls").read_text() == "x"


@pytest.mark.parametrize("named", ["weights", "[weights/a/b]"])
def test_a_folder_or_a_listed_file_is_part_of_the_method(train, named):
    Path("weights/a").mkdir(parents=True)
    Path("weights/a/b").write_text("old")
    arguments = [*FEATURES, f"+model.features.folder={named}"]
    train(*arguments)
    Path("weights/.DS_Store").touch()
    assert "0 to run" in train(*arguments).out
    Path("weights/a/b").write_text("new")
    assert "0 finished" in train(*arguments).out


def test_a_folder_that_shares_a_word_with_our_settings_changes_no_id(train):
    train("model=rbfnn")
    for word in ("haar", "rbfnn"):
        shutil.copytree("own", word)
    assert "0 to run" in train("model=rbfnn").out


@pytest.mark.parametrize(
    ("line", "follows"),
    [
        ("from anc_lightning.models import ANC", True),
        ("from anc_lightning import models", True),
        ("from anc_lightning.models import wavelets", False),
    ],
)
def test_the_digest_follows_anc_however_it_is_imported(line, follows, monkeypatch):
    Path("own_code.py").write_text(line)

    def digests():
        return [source.source_digest.__wrapped__("own_code", ours) for ours in (True, False)]

    method, saved = digests()
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda p: read(p) + b"X = 1" * (p.name == "anc.py"))
    assert (digests()[0] != method, digests()[1]) == (follows, saved)


@pytest.mark.parametrize(
    ("start", "mean", "revision"),
    [
        ("plain", 0, 1),
        ("tried", 0, 1),
        ("pretrained", 90, "1-statistics"),  # one step of momentum 0.1, towards about 0
        ("frozen", 100, "1-frozen"),
        ("eval", 100, "1-frozen"),
    ],
)
def test_learnt_statistics_are_kept_and_frozen_ones_never_move(train, start, mean, revision):
    train(*NETWORK, f"model.network.start={start}")
    tolerance = 0 if mean == 100 else 2
    assert weights()["0.1.running_mean"].tolist() == pytest.approx([mean] * 4, abs=tolerance)
    assert methods()[0]["settings"]["revision"] == revision


@pytest.mark.slow
def test_a_layer_stays_in_evaluation_mode_through_validation_and_heatmaps(train):
    train(*NETWORK, "model.network.start=eval", "protocol.epochs=3", "protocol.validation=0.3")
    assert weights()["0.1.num_batches_tracked"] == 0


def test_each_group_keeps_its_learning_rate(train):
    results = []
    for rate in (0.1, 0.5):
        shutil.rmtree("study", ignore_errors=True)
        optimizer = ["model.optimizer._target_=own_code.two_rates", f"model.optimizer.lr={rate}"]
        train(*NETWORK, *optimizer, "protocol.batch_size=2")
        results.append(weights())
    assert torch.equal(*(result["3.weight"] for result in results))
    assert not torch.equal(*(result["3.bias"] for result in results))
    assert methods()[0]["settings"]["revision"] == "1-rates"


def test_a_lightning_module_is_refused_only_if_it_would_be_ignored(train):
    named = ["~model.network.start", *NETWORK]
    (line,) = train(*named, "model.network._target_=own_code.Trainer", status=1).err.splitlines()
    assert "training_step would never run. Name a plain nn.Module" in line
    assert not Path("study").exists()
    train(*named, "model.network._target_=own_code.Wrapper")
    index = Path("study/study.json")
    index.write_text(index.read_text().replace('Wrapper",', 'Trainer",'))
    assert load_model("study", trust=True).probabilities(np.zeros((1, 32, 32), np.uint8)).any()


@pytest.mark.parametrize(
    "model", [FEATURES, [*NETWORK, "model.network._target_=own_code.Fragile"]], ids=["f", "n"]
)
def test_an_error_in_own_code_shows_its_line(train, command, pictures, model):
    train(*model)
    Path("broken").touch()
    arguments = ["study", str(pictures()), "--trust", "--out", "out"]
    for result in (train(*model, status=1), command(anc_lightning.predict.main, *arguments)):
        assert result.status == 1
        assert f'own_code.py", line {FAULT}, in check' in result.err
        assert f"own_code.py, line {FAULT}" in result.err.splitlines()[-1]
        assert "Check " not in result.err


def test_errors_without_a_frame_of_their_own_name_the_file(train):
    defined = 1 + CODE.splitlines().index("class Net(nn.Sequential):")
    assert f"own_code.py, line {defined}" in train(*NETWORK, "+model.network.width=5", status=1).err
    (line,) = train(*NETWORK, "+model.network.depth=5", status=1).err.splitlines()
    assert "Check its settings" in line
    del sys.modules["own_code"]
    Path("own_code.py").write_text("\ndef (")
    assert "own_code.py, line 2" in train(*NETWORK, status=1).err


@pytest.mark.slow
def test_a_worker_shows_the_line_too(start_train):
    Path("broken-in-training").touch()
    launcher = ["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    process = start_train(*launcher, *NETWORK, "model.network._target_=own_code.Fragile")
    assert "return 1 / 0" in process.communicate()[1]


@pytest.mark.parametrize("mistake", ["protocol.size=1", "protocol.epoch=1"])
def test_our_traceback_is_shown_on_request(train, monkeypatch, mistake):
    for _ in range(2):  # the command sets that variable for Hydra, which is no request
        assert len(train(mistake, status=1).err.splitlines()) == 1
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    assert "Traceback" in train(mistake, status=1).err
