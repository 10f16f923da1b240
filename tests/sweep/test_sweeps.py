import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from anc_lightning.data import load_slices
from anc_lightning.models import ANC
from anc_lightning.sweep import progress
from anc_lightning.sweep.forecast import Forecast
from anc_lightning.training.callbacks import ReportProgress
from tests.conftest import as_a_new_process


def predictions(study="study"):
    return pd.read_csv(f"{study}/report/predictions.csv")


def positions():
    return set(predictions()[["method", "run", "fold"]].itertuples(index=False, name=None))


def test_a_sweep_runs_the_users_fits_and_then_only_the_missing_ones(train):
    train("-m", "run=0,1", "++fold=1")
    assert positions() == {("anc", 0, 1), ("anc", 1, 1)}
    stored = {file: file.stat().st_mtime_ns for file in Path("study/fits").rglob("*.*")}
    assert (
        "4 fits: 2 finished, 2 to run"
        in train("+experiment=cross_validation", "protocol.runs=2").out
    )
    assert all(file.stat().st_mtime_ns == written for file, written in stored.items())
    assert [path.name for path in Path().iterdir()] == ["study"]


def test_each_setting_gets_its_own_number_of_folds(train):
    train("-m", "model=rbfnn", "protocol.folds=2,3")
    assert predictions().groupby("split").fold.nunique().tolist() == [2, 3]


def test_every_ablation_changes_the_predictions(train):
    out = train("+experiment=ablation_full").out
    by_method = predictions().groupby("method").p_COVID.apply(tuple)
    assert len(by_method) == by_method.nunique() == 7
    assert set(pd.read_csv("study/report/table7.csv").method) == set(by_method.index)
    assert "ANC+permuted_labels against ANC: " in out


@pytest.mark.parametrize("augmentation", ["kornia", "albumentations"])
def test_a_fit_is_the_same_alone_and_in_a_sweep(train, augmentation):
    train("-m", f"augmentation={augmentation}", "protocol.epochs=2")
    train("fold=1", f"augmentation={augmentation}", "protocol.epochs=2", "study=alone")
    assert predictions("alone").equals(predictions().query("fold == 1").reset_index(drop=True))


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_saved_weights_give_the_stored_probabilities_in_float32(train, pictures, precision):
    root = pictures()
    train(
        "dataset=custom",
        f"dataset.path={root}",
        f"trainer.precision={precision}",
        "protocol.epochs=3",
    )
    network = ANC(size=32).eval()
    network.load_state_dict(load_file(next(Path("study").rglob("weights.safetensors"))))
    slices = torch.stack(
        [torch.from_numpy(load_slices(root / path, 32)) for path in predictions().path]
    )
    expected = network(slices / 255).softmax(1)[:, 0].tolist()
    assert predictions().p_COVID.tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("augmentation", "damaged"), [("kornia", False), ("albumentations", False), ("kornia", True)]
)
def test_a_resumed_fit_equals_an_unbroken_one(train, monkeypatch, augmentation, damaged):
    fit = [f"augmentation={augmentation}", "protocol.epochs=4", "protocol.batch_size=4"]
    train(*fit, "study=unbroken")
    epochs, stop_at = [], [2]

    def watch(self, trainer, *_):
        epochs.append(trainer.current_epoch)
        if trainer.current_epoch in stop_at:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(ReportProgress, "on_train_batch_end", watch)
    assert "Interrupted" in train(*fit, "trainer.checkpoint_seconds=0", status=130).err
    if damaged:
        next(Path("study").rglob("resume.ckpt")).write_bytes(b"PK")
    epochs.clear()
    stop_at.clear()
    train(*fit)
    assert epochs[0] == (0 if damaged else 2)
    assert predictions().equals(predictions("unbroken"))
    resumed, unbroken = (next(Path(study).glob("fits/*/*/*")) for study in ("study", "unbroken"))
    curves = [
        pd.read_csv(fit / "curves.csv").drop(columns="seconds") for fit in (resumed, unbroken)
    ]
    assert curves[0].equals(curves[1])
    overlays = [
        {file.name: file.read_bytes() for file in fit.glob("overlays/*")}
        for fit in (resumed, unbroken)
    ]
    assert overlays[0] == overlays[1]
    assert not list(Path("study/unfinished").iterdir())


@pytest.mark.slow
def test_sigterm_exits_non_zero_and_keeps_what_finished(train, start_train):
    process = start_train(
        "-m", "protocol.epochs=1,100000", "fold=0", "trainer.checkpoint_seconds=0"
    )
    while not list(Path("study").glob("unfinished/*/resume.ckpt")):
        assert process.poll() is None
        time.sleep(0.05)
    process.terminate()
    _, err = process.communicate()
    assert (process.returncode, len(err.splitlines())) == (128 + signal.SIGTERM, 1)
    assert "1 finished, 0 to run" in train().out


@pytest.mark.slow
def test_two_identical_sweeps_at_once_run_each_fit_once(start_train):
    processes = [start_train("-m", "protocol.runs=3", "trainer.threads=1") for _ in range(2)]
    outs, errs = zip(*(process.communicate() for process in processes), strict=True)
    assert (errs, [process.returncode for process in processes]) == (("", ""), [0, 0])
    assert "".join(outs).count(": done in") == 6
    assert len(predictions()) == 3 * 24


def test_an_edit_to_the_models_code_is_a_new_method(train):
    source = Path(ANC.forward.__code__.co_filename).read_text()
    for code in (source, source.replace("2 * slices - 1", "slices")):
        Path("own_model.py").write_text(code)
        with as_a_new_process("own_model"):
            assert "0 finished, 1 to run" in train("model.network._target_=own_model.ANC").out
    assert predictions().method.nunique() == 2


def test_a_changed_picture_is_never_served_an_old_result(train, pictures):
    root = pictures()
    train("-m", "dataset=custom", f"dataset.path={root}")
    shutil.copy(root / "COVID/img0.png", root / "COVID/img1.png")
    out = train("-m", "dataset=custom", f"dataset.path={root}").out
    assert "0 finished, 2 to run" in out
    assert out.count("ANC on custom") == out.count("ANC on custom~2") == 1


def test_the_time_left_comes_from_the_first_steps_and_names_quick(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    sweep = progress.SweepProgress(Forecast([("anc", 1)] * 10), suggest_quick=True)
    with sweep.fit("anc", "anc"):
        for share in (0.5, 0.501):  # resumed half way, and 3 s a step
            now[0] += 3
            sweep.update(share)
    out = capsys.readouterr().out
    assert "about 7.9 h left" in out  # 9499 steps
    assert "protocol=quick" in out


def test_each_method_keeps_its_own_pace_and_work_stands_in_until_it_has_one():
    forecast = Forecast([("small", 1), ("large", 10), ("estimator", 0)] * 2)
    forecast.add("estimator", 1, 1)
    assert forecast.seconds_left() is None
    forecast.add("small", 5, 0.5)
    assert forecast.seconds_left() == 2 * (10 + 100 + 1)
    forecast.add("large", 30, 1)
    assert forecast.seconds_left("large", 0.5) == 2 * (10 + 30 + 1) - 15


def test_the_official_split_scores_the_test_part(train, real_data):
    narrow = "model.network.widths=[4,4,4,4,4]"
    train(
        "-m",
        "dataset=ucsd",
        f"dataset.path={real_data / 'ucsd-covid-ct'}",
        "protocol.split=official",
        narrow,
    )
    listed = [
        name
        for file in real_data.glob("ucsd-covid-ct/Data-split/*/test*.txt")
        for name in file.read_text().split()
    ]
    assert sorted(Path(path).name for path in predictions().path) == sorted(listed)


@pytest.mark.slow
def test_anc_learns_the_phantom_and_nothing_from_permuted_labels(train):
    recipe = ["dataset.patients=72", "dataset.slices=4", "protocol.folds=3", "protocol.epochs=20"]
    train("-m", "ablation=none,permuted_labels", "fold=0", "protocol.size=64", *recipe)
    right = predictions().eval("label == predicted").groupby(predictions().method).mean()
    assert right["anc"] > 0.75
    assert right["anc+permuted_labels"] < 0.7
