import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from anc_lightning.study.store import FitKey, Study
from experiments.faults.signals import processes_with
from tests.conftest import tiny

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def predictions(study="study"):
    return Path(study, "report/predictions.csv").read_text()


def stored(study="study"):
    return {file: file.read_bytes() for file in Path(study).glob("fits/**/*.*")}


@needs_proc
@pytest.mark.slow
def test_signals_leave_no_process_and_a_rerun_equals_an_unbroken_sweep(train, start_train):
    sweep = ["-m", "protocol.folds=4", "trainer.threads=1", "trainer.checkpoint_seconds=0"]
    for number, launcher, status in [
        (signal.SIGINT, "basic", 130),
        (signal.SIGKILL, "joblib", -9),
    ]:
        mark, before = uuid.uuid4().hex, set(Path("study").glob("wandb/offline-*"))
        # With a method that never ends, the signal cannot come too late.
        given = ["protocol.epochs=3,1000000", "logger.mode=offline", "hydra.sweeper.max_jobs=2"]
        process = start_train(*sweep, *given, f"hydra/launcher={launcher}", ANC_MARK=mark)
        while set(Path("study").glob("wandb/offline-*")) <= before:
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(delay := random.uniform(0, 1.5))
        process.send_signal(number)
        assert process.wait() == status, delay
        deadline = time.monotonic() + 60
        while processes_with(mark):
            assert time.monotonic() < deadline, delay
            time.sleep(0.05)
    train(*sweep, "protocol.epochs=3")
    train(*sweep, "protocol.epochs=3", "study=unbroken")
    assert predictions() == predictions("unbroken")


def test_a_sweep_goes_on_to_other_fits_while_another_process_holds_one(train):
    train("model=rbfnn", "run=1")
    study, held = Study(Path("study")), threading.Event()
    first, second = (FitKey(*study.splits, *study.methods, 0, fold) for fold in (0, 1))

    def hold_until_the_second_is_stored():
        with study.lock(first):
            held.set()
            deadline = time.monotonic() + 60
            while not study.has(second) and time.monotonic() < deadline:
                time.sleep(0.02)

    threading.Thread(target=hold_until_the_second_is_stored).start()
    held.wait()
    assert re.findall(r"fold (\d): done", train("-m", "model=rbfnn").out) == ["1", "0"]


@pytest.mark.parametrize(
    "first_to_fail", ["trainer.keep_weights=all", "trainer.checkpoint_seconds=0"]
)
def test_a_full_disk_stops_the_sweep_in_one_line_and_loses_no_fit(train, first_to_fail):
    sweep = ["-m", "protocol.folds=3", "protocol.epochs=2", first_to_fail]
    train(*sweep, "fold=0")
    before, limits = stored(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 * 10**6, limits[1]))
    try:
        result = train(*sweep, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert re.fullmatch(r"error: .*File too large: 'study.*free disk space.\n", result.err)
    assert result.out.count("failed") == 1
    assert stored() == before
    assert "1 finished, 2 to run" in train(*sweep).out


def test_a_read_only_study_is_named_in_one_line(train):
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_user and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere")
    train("model=rbfnn")
    before = stored()
    subprocess.run(["chmod", "-R", "a-w", "study"], check=True)
    command = [*as_user, sys.executable, "-m", "anc_lightning.train", *tiny(["-m", "model=rbfnn"])]
    result = subprocess.run(command, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", "study"], check=True)
    assert re.fullmatch(r"error: .*Permission denied: '.*study/.*\n", result.stderr)
    assert (result.returncode, stored()) == (1, before)


def test_a_truncated_cache_is_rebuilt_and_unused_entries_go(train):
    train("model=rbfnn", "cache=cache")
    sizes = {file: file.stat().st_size for file in Path("cache").iterdir()}
    assert {file.suffix for file in sizes} == {".npz", ".npy", ".json"}
    for file, size in sizes.items():
        os.truncate(file, size // 2)
    unused, users_own = Path("cache/0123456789abcdef.npy"), Path("cache/notes.json")
    for file in (unused, users_own):
        file.touch()
        os.utime(file, (0, 0))
    train("model=rbfnn", "cache=cache", "study=again")
    assert predictions("again") == predictions()
    assert {file: file.stat().st_size for file in Path("cache").iterdir()} == sizes | {users_own: 0}


@pytest.mark.parametrize("name", ["predictions.csv", "fit.json"])
def test_a_truncated_result_is_named_and_only_that_fit_is_run_again(train, name):
    train("-m", "model=rbfnn")
    whole = predictions()
    (fit,) = Path("study").glob("fits/*/*/run0-fold1")
    os.truncate(fit / name, 200)
    (line,) = train("-m", "model=rbfnn", status=1).err.splitlines()
    assert re.fullmatch(f"error: {fit} is missing or damaged.*Delete that folder.*", line)
    shutil.rmtree(fit)
    assert "1 finished, 1 to run" in train("-m", "model=rbfnn").out
    assert predictions() == whole


def test_the_plan_states_the_disk_and_warns_if_less_is_free(train, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**6))
    out = train("-m", "protocol.folds=4", "logger.mode=offline").out
    assert "The disk may fill up" in out
    stated = float(re.search(r"up to about (\d+) MB more in study, which has 1.0 MB free", out)[1])
    used = sum(file.stat().st_size for file in Path("study").rglob("*") if not file.is_symlink())
    checkpoints = 6 * next(Path("study").rglob("weights.safetensors")).stat().st_size
    assert stated == pytest.approx((used + checkpoints) / 10**6, rel=0.2)


@needs_proc
def test_more_fits_leave_no_more_files_open(train):
    def open_after(*overrides):
        train("-m", "model=anc,rbfnn", "logger.mode=offline", *overrides)
        return len(list(Path("/proc/self/fd").iterdir()))

    assert open_after("fold=0") >= open_after("protocol.runs=2")
