import json
import os
import re
from pathlib import Path

import pytest
import torch

from anc_lightning.sweep.machine import Machine
from anc_lightning.sweep.slurm import Slurm

GB = 10**9


def predictions(study="study"):
    return Path(study, "report/predictions.csv").read_text()


@pytest.mark.parametrize(
    ("machine", "threads", "shared"),
    [
        (Machine(16, 128 * GB, []), None, (16, 1)),
        (Machine(16, 128 * GB, []), 4, (4, 4)),
        (Machine(16, 16 * GB, []), None, (3, 5)),
        (Machine(16, 2 * GB, []), None, (1, 16)),
        (Machine(16, 128 * GB, ["0", "1"]), None, (2, 8)),
    ],
)
def test_workers_follow_the_gpus_or_else_the_cores_and_memory(machine, threads, shared):
    workers = machine.workers(threads, memory=4 * GB)
    assert (workers, machine.threads(workers)) == shared


def test_only_the_gpus_that_the_user_made_visible_are_shared_out(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (Machine.here("cuda").gpus, Machine.here("cpu").gpus) == (["0", "1"], [])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-7a")
    assert Machine.here("cuda").gpus == ["5", "GPU-7a"]


WITNESS = """
import os, pathlib, time, threadpoolctl, torch
from sklearn.linear_model import LogisticRegression

class Witness(LogisticRegression):
    def fit(self, features, labels):
        if gpu := os.environ.get("CUDA_VISIBLE_DEVICES"):
            pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
            pathlib.Path(f"gpu-{gpu}").write_text(str(pools | {torch.get_num_threads()}))
            deadline = time.monotonic() + 120  # so that one worker cannot take every fit
            while len(list(pathlib.Path().glob("gpu-*"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
        return super().fit(features, labels)
"""


@pytest.mark.slow
def test_joblib_gives_each_worker_a_gpu_and_its_threads_and_shows_a_failure_once(
    train, monkeypatch
):
    Path("witness.py").write_text(WITNESS)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(Machine, "here", lambda _: Machine(4, 64 * GB, ["5", "7"]))
    Path("own/model").mkdir(parents=True)
    Path("own/model/witness.yaml").write_text(
        "name: witness\nestimator: {_target_: witness.Witness, C: 1}\n"
        "features: {_target_: anc_lightning.models.controls.histogram}"
    )
    sweep = ["-m", "--config-dir=own", "model=witness", "model.estimator.C=1,-1", "protocol.runs=2"]
    result = train(*sweep, "hydra/launcher=joblib", status=1)
    assert {file.name: file.read_text() for file in Path().glob("gpu-*")} == {
        "gpu-5": "{2}",
        "gpu-7": "{2}",
    }
    records = [json.loads(file.read_text()) for file in Path("study").glob("fits/*/*/*/fit.json")]
    assert [record["hardware"]["threads"] for record in records] == [2] * 4
    outcomes = re.findall(r"^\[\d/8\] .*: (done|failed)", result.out, re.MULTILINE)
    assert sorted(outcomes) == ["done"] * 4 + ["failed"] * 4
    assert result.err.count("The 'C' parameter") == result.out.count("Table 5") == 1
    train(*sweep, "study=serial", status=1)
    assert predictions() == predictions("serial")


PRE_EMPTED = """
import os, pathlib, signal
from anc_lightning.models import ANC

class PreEmpted(ANC):
    def forward(self, slices):
        if self.training and "SUBMITIT_FOLDER" in os.environ:
            with open("steps", "a") as steps:
                print(os.getpid(), file=steps)
            if len(pathlib.Path("steps").read_text().split()) == 3:
                signal.raise_signal(signal.SIGUSR2)  # as Slurm does before a job's time is up
        return super().forward(slices)
"""


@pytest.mark.slow
def test_a_requeued_job_goes_on_from_its_checkpoint(train, monkeypatch):
    Path("pre_empted.py").write_text(PRE_EMPTED)
    monkeypatch.syspath_prepend(Path.cwd())
    fit = ["-m", "fold=0", "protocol.epochs=4", "model.network._target_=pre_empted.PreEmpted"]
    fit += ["trainer.threads=1", "trainer.checkpoint_seconds=0"]
    train(*fit, "hydra/launcher=submitit_local")
    first, *_, second = steps = Path("steps").read_text().split()
    assert steps == [first] * 3 + [second] * 2
    (log,) = Path("study/jobs").glob("*/*")
    assert "Requeued" in log.read_text()
    train(*fit, "study=unbroken")
    assert predictions() == predictions("unbroken")


def test_a_slurm_array_fits_the_cluster_and_a_refusal_is_explained(train, monkeypatch):
    Path("bin").mkdir()
    for name, script in {
        "scontrol": "echo 'MaxArraySize = 7'",
        "sbatch": 'cp "$1" submitted; echo "sbatch: error: Invalid account" >&2; exit 1',
        "srun": "",
    }.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(Slurm, "poll_seconds", 0.05)
    sweep = ["-m", "protocol.runs=600", "hydra/launcher=submitit_slurm", "trainer.accelerator=cuda"]
    *_, refusal, outcome = train(*sweep, status=1).err.splitlines()
    assert re.match(r"error: Slurm refused .*Invalid account.*hydra.launcher.partition", refusal)
    assert "1200 of 1200 fits failed" in outcome
    flags = set(re.findall(r"#SBATCH --(\S+)", Path("submitted").read_text()))
    assert flags > {"array=0-6%7", "gpus-per-node=1", "cpus-per-task=2", "requeue", "time=240"}
    assert any(flag.startswith(f"output={Path.cwd()}/study/jobs/") for flag in flags)
