"""No test has a GPU. They raise CUDA's and PyTorch's own messages where a card would."""

import json
import os
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins import MixedPrecision
from torch.overrides import TorchFunctionMode

from anc_lightning.data.views import Views
from anc_lightning.sweep import plan
from anc_lightning.sweep.machine import Machine
from anc_lightning.sweep.slurm import Slurm
from anc_lightning.training import gpus
from anc_lightning.training.tuning import Hardware, choose_hardware, tune_network, tune_process

GIB = 2**30
STICKY = "CUDA error: an illegal memory access was encountered"
ASSERT = "CUDA error: device-side assert triggered"
CARD = "GPU 0: Tesla V100 (UUID: GPU-1)"
AUTO = "trainer.accelerator=auto"
ESTIMATOR = "model=control_histogram"
ON_PURPOSE = r".*trainer.accelerator=cpu.*--device cpu.*\n"


def out_of_memory(asked, total, free, held):
    return (
        f"CUDA out of memory. Tried to allocate {asked} GiB. GPU 0 has a total capacity of {total} "
        f"GiB of which {free} MiB is free. Of the allocated memory {held} GiB is allocated by "
        "PyTorch, and 512 bytes is reserved by PyTorch but unallocated. If reserved but..."
    )


@pytest.fixture
def program(monkeypatch):
    """Put a script on the path."""
    Path("bin").mkdir()
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    def write(name, script):
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)

    return write


def failing(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


def pretend_card(monkeypatch, capability):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: capability >= (8, 0))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)


@pytest.mark.parametrize(
    ("listed", "build", "said"),
    [
        (CARD, None, "Tesla V100 cannot be used: .*no CUDA.*Windows.*Install a CUDA build"),
        (CARD, "13.0", "Tesla V100 cannot be used: .*too old.*Update NVIDIA's driver.*cu126"),
        ("Failed to initialize NVML: Driver/library version mismatch", "13.0", ".*Restart"),
    ],
)
def test_a_card_that_torch_does_not_see_stops_the_command(
    train, program, monkeypatch, listed, build, said
):
    program("nvidia-smi", f"echo '{listed}'")
    monkeypatch.setattr(torch.version, "cuda", build)
    old = "The NVIDIA driver on your system is too old (found version 12040). Please update..."
    monkeypatch.setattr(torch.cuda, "init", failing(old))
    assert re.fullmatch(f"error: {said}{ON_PURPOSE}", train(AUTO, status=1).err)
    assert not Path("study").exists()


def test_those_who_want_no_gpu_are_not_stopped_by_one(train, program, monkeypatch):
    program("nvidia-smi", f"echo '{CARD}'")
    assert "on cpu" in train(AUTO, ESTIMATOR).out
    assert choose_hardware("cpu", "auto", 1).accelerator == "cpu"
    for hidden in ("", "-1", "NoDevFiles"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
        assert choose_hardware("auto", "auto", 1).accelerator == "cpu"


def test_nvidia_smi_without_its_driver_is_a_fault_only_beside_a_card(program, monkeypatch):
    program("nvidia-smi", 'echo "It has failed because it couldn\'t communicate"; exit 9')
    monkeypatch.setattr(gpus, "_PCI_DEVICES", Path("pci"))
    assert choose_hardware("auto", "auto", 1).accelerator == "cpu"
    Path("pci/01").mkdir(parents=True)
    Path("pci/01/vendor").write_text("0x10de\n")
    with pytest.raises(gpus.UnusableGpu, match="reinstall NVIDIA's driver"):
        choose_hardware("auto", "auto", 1)


def test_a_card_without_kernels_stops_the_sweep_at_its_first_fit(train, monkeypatch):
    pretend_card(monkeypatch, (7, 0))
    ones, fail = torch.ones, failing("CUDA error: no kernel image is available for execution")
    monkeypatch.setattr(
        torch, "ones", lambda *a, **k: (fail if k.get("device") == "cuda" else ones)(*a, **k)
    )
    result = train("-m", AUTO, status=1)
    assert re.match(f"error: GPU .* no kernel image.*cu126{ON_PURPOSE}2 of 2", result.err)
    assert result.out.count("failed") == 1


FAULTY = """
import os, pathlib, time, torch
from sklearn.linear_model import LogisticRegression

class Faulty(LogisticRegression):
    '''Raises what the file of its GPU or node holds, or else that of its own C.'''

    def fit(self, features, labels):
        place = os.environ.get("SLURMD_NODENAME") or os.environ.get("CUDA_VISIBLE_DEVICES")
        spoilt = pathlib.Path(f"spoilt-{os.getpid()}")
        if place:
            pathlib.Path(f"used-{place}").write_text(os.environ.get("OMP_WAIT_POLICY", ""))
            deadline = time.monotonic() + 120  # so that one worker cannot take every fit
            while pathlib.Path("meet").exists() and time.monotonic() < deadline:
                if len(list(pathlib.Path().glob("used-*"))) == 2:
                    break
                time.sleep(0.05)
        if spoilt.exists():
            from anc_lightning.training import gpus
            raise gpus._from_error(RuntimeError(spoilt.read_text()))  # as its check would
        for file in map(pathlib.Path, [f"fault-{place}", f"fault-{self.C}"]):
            if file.exists():
                if "assert" in (text := file.read_text()):
                    spoilt.write_text(text)
                raise (torch.OutOfMemoryError if "Tried" in text else torch.AcceleratorError)(text)
        return super().fit(features, labels)
"""


@pytest.fixture
def sweep(train, monkeypatch):
    Path("faulty.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(Machine, "here", lambda _: Machine(2, 64 * GIB, ["5", "7"]))
    Path("own/model").mkdir(parents=True)
    Path("own/model/faulty.yaml").write_text(
        "name: faulty\nestimator: {_target_: faulty.Faulty, C: 1}\n"
        "features: {_target_: anc_lightning.models.controls.histogram}"
    )
    return partial(train, "-m", "--config-dir=own", "model=faulty")


def outcomes(result):
    return re.findall(r"^\[\d+/\d+\] .*: (done|failed)", result.out, re.MULTILINE)


@pytest.mark.parametrize(
    ("message", "cure"),
    [(STICKY, "Run the command again"), (out_of_memory(0.1, 24, 30, 1), "Free it")],
)
def test_a_serial_sweep_stops_on_its_gpus_fault(sweep, message, cure):
    Path("fault-2").write_text(message)
    result = sweep("model.estimator.C=1,2,3", "fold=0", status=1)
    assert outcomes(result) == ["done", "failed"]
    assert re.match(f"error: GPU 0 cannot be used: .*{cure}{ON_PURPOSE}2 of 3", result.err)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (out_of_memory(2, 24, 300, 22), "too large for the GPU's memory. Lower protocol.batch"),
        ("CUDA error: invalid configuration argument", "invalid configuration"),
    ],
)
def test_a_fits_own_fault_fails_only_that_fit(sweep, message, said):
    Path("fault-1").write_text(message)
    result = sweep("model.estimator.C=1,2", "fold=0", status=1)
    assert outcomes(result) == ["failed", "done"]
    assert said in result.err


def test_a_small_card_hands_back_what_a_larger_one_may_hold():
    error = torch.OutOfMemoryError(out_of_memory(1, 8, 100, 7.4))
    assert not gpus.gpu_fault(error, False, largest_card=8 * GIB)
    assert gpus.gpu_fault(error, False, largest_card=80 * GIB)


def test_a_fit_too_large_for_any_card_is_at_fault_even_on_an_occupied_one():
    assert not gpus.gpu_fault(torch.OutOfMemoryError(out_of_memory(90, 24, 300, 1)), False)


def test_an_unknown_error_is_the_cards_if_no_kernel_runs_after_it(monkeypatch):
    error = RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    assert not gpus.gpu_fault(error, is_on_gpu=True)
    monkeypatch.setattr(torch, "ones", failing(STICKY))
    assert "illegal memory access" in str(gpus.gpu_fault(error, is_on_gpu=True))
    monkeypatch.setattr(torch, "ones", failing(ASSERT))
    assert not gpus.gpu_fault(error, is_on_gpu=True)


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_failing_gpu_retires_and_the_other_runs_every_fit(sweep, monkeypatch, launcher):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    Path("fault-5").write_text(STICKY)
    Path("meet").touch()
    result = sweep("protocol.runs=9", f"hydra/launcher={launcher}")
    assert outcomes(result) == ["done"] * 18
    assert re.fullmatch("warning: a worker .* retired.*GPU 5 cannot be used.*\n", result.err)
    assert Path("used-7").read_text() == "PASSIVE"


@pytest.mark.slow
def test_a_lone_fit_tries_each_gpu_and_then_the_sweep_stops(sweep):
    for gpu in "57":
        Path(f"fault-{gpu}").write_text(STICKY)
    result = sweep("fold=0", "hydra/launcher=joblib", status=1)
    assert re.findall(r"^(\w+): .*GPU (\d) cannot", result.err, re.MULTILINE) == [
        ("warning", "5"),
        ("warning", "7"),
        ("error", "7"),
    ]


@pytest.mark.slow
def test_a_worker_whose_card_has_vanished_does_not_train_on_the_cpu(train, monkeypatch):
    pretend_card(monkeypatch, (8, 0))  # to the owner alone
    monkeypatch.setattr(Machine, "here", lambda _: Machine(2, 64 * GIB, ["-1"]))
    result = train("-m", AUTO, "hydra/launcher=joblib", status=1)
    assert not outcomes(result)
    assert re.search(f"^error: .*PyTorch sees no GPU{ON_PURPOSE}", result.err, re.MULTILINE)


@pytest.mark.slow
def test_a_bug_that_spoils_its_worker_fails_only_its_own_fits(sweep):
    Path("fault-1").write_text(ASSERT)
    result = sweep("model.estimator.C=1,2", "hydra/launcher=joblib", status=1)
    assert outcomes(result) == ["failed", "failed", "done", "done"]
    assert "cannot be used" not in result.err


# Runs an array's jobs in turn: the first on the node "bad", unless that is excluded.
SBATCH = r"""
echo >> arrays; id=$(wc -l < arrays); cp "$1" "array-$id"
last=$(sed -n 's/.*--array=0-\([0-9]*\).*/\1/p' "$1")
grep -q -- --exclude=.*bad "$1" && node=good || node=bad
for task in $(seq 0 "${last:-0}"); do
    array=${last:+SLURM_ARRAY_JOB_ID=$id SLURM_ARRAY_TASK_ID=$task}
    (sleep 1; env SLURM_JOB_ID=$id $array SLURMD_NODENAME=$node bash "array-$id") >> log 2>&1 &
    node=good
done
echo "Submitted batch job $id"
"""


@pytest.mark.slow
def test_slurm_submits_a_bad_nodes_fits_again_elsewhere(sweep, program, monkeypatch):
    program("sbatch", SBATCH)
    program("srun", 'echo $SRUN_CPUS_PER_TASK > cpus; shift 3; exec "$@"')
    program("scontrol", "")
    program("squeue", "echo running")
    program("scancel", "")
    monkeypatch.setattr(Slurm, "poll_seconds", 0.05)
    Path("fault-bad").write_text(STICKY)
    slurm = ["hydra/launcher=submitit_slurm", "hydra.launcher.exclude=old"]
    result = sweep("protocol.runs=6", *slurm)
    assert outcomes(result) == ["done"] * 12
    assert "a worker on bad retired" in result.err
    assert "--exclude=old,bad\n" in Path("array-2").read_text()
    assert Path("cpus").read_text() == "2\n"


def test_a_login_nodes_own_gpu_does_not_matter(train, program, monkeypatch):
    program("nvidia-smi", f"echo '{CARD}'")
    program("sbatch", 'cp "$1" submitted; exit 1')
    program("scontrol", "")
    program("srun", "")
    monkeypatch.setattr(Slurm, "poll_seconds", 0.01)
    slurm = ["hydra/launcher=submitit_slurm", "hydra.launcher.setup=[hostname]"]
    assert "Slurm refused" in train("-m", AUTO, "trainer.threads=3", *slurm, status=1).err
    assert "export SRUN_CPUS_PER_TASK=3\nhostname\n" in Path("submitted").read_text()


@pytest.mark.parametrize(
    ("capability", "precision"), [((6, 1), "32-true"), ((7, 5), "16-mixed"), ((8, 0), "bf16-mixed")]
)
def test_each_card_gets_its_native_precision_and_float32_is_whole(
    monkeypatch, capability, precision
):
    pretend_card(monkeypatch, capability)
    hardware = choose_hardware("auto", "auto", None)
    assert hardware.precision == precision
    with torch.backends.cudnn.flags(enabled=True):
        tune_process(hardware)
        assert torch.backends.cudnn.allow_tf32 == (precision != "32-true")


def test_float16_trains_through_the_scaler_and_a_fused_optimiser(train, monkeypatch):
    assert "16-mixed needs CUDA" in train("trainer.precision=16-mixed", status=1).err
    # Its first step overflows, and must be skipped.
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**30, backoff_factor=2.0**-24)
    trainers, make_trainer = [], pl.Trainer

    def as_on_a_t4(precision, plugins, **options):
        half = MixedPrecision("16-mixed", "cpu", scaler)
        trainers.append(make_trainer(plugins=[*plugins, half], **options))
        return trainers[0]

    monkeypatch.setattr(pl, "Trainer", as_on_a_t4)
    monkeypatch.setattr(plan, "choose_hardware", lambda *_: Hardware("cpu", "16-mixed", 1))
    train("model=dcnn_sp", "protocol.epochs=3")
    (optimizer,) = trainers[0].optimizers
    assert optimizer.defaults["fused"]
    assert {int(state["step"]) for state in optimizer.state.values()} == {2}
    assert scaler.get_scale() == 64


def test_mps_keeps_the_plain_layout():
    tune_network(network := torch.nn.Conv2d(3, 4, 3), Hardware("mps", "32-true", 1))
    assert network.weight.is_contiguous()


def test_no_view_waits_for_the_device_and_gamma_is_the_plain_power():
    class Waits(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            assert function not in (torch.tensor, torch.Tensor.item)
            return function(*args, **(kwargs or {}))

    slices, views = torch.rand(542, 1, 8, 8), Views()
    with Waits():
        shown = views(slices, np.arange(542))
    exponents = (1 + 0.6 * np.delete(np.linspace(-1, 1, 31), 15)).astype(np.float32)
    assert shown[181:211].equal(slices[181:211] ** torch.from_numpy(exponents).view(-1, 1, 1, 1))


def test_a_launcher_needs_no_sysconf_which_windows_lacks(train, monkeypatch):
    monkeypatch.delattr(os, "sysconf")
    train("-m", ESTIMATOR, "fold=0", "hydra/launcher=joblib")
    (record,) = Path("study").glob("fits/*/*/*/fit.json")
    assert json.loads(record.read_text())["hardware"]["accelerator"] == "cpu"
