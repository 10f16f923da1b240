"""Run a sweep as a Slurm job array. submitit requeues a job, and its fit resumes by itself."""

import math
import re
import shutil
import subprocess
from collections.abc import Sequence

from anc_lightning.base.errors import UserError
from anc_lightning.sweep.costs import memory_needed
from anc_lightning.sweep.launch import Launch, Seat, settled
from anc_lightning.sweep.plan import PlannedFit
from anc_lightning.sweep.worker import JobEnd

_MOST_JOBS = 1000
_ESTIMATORS_A_JOB = 10  # each takes less time than a job takes to start
_MOST_IDLE_ARRAYS = 3  # in a row, after which no node is likely to do better


class Slurm(Launch):
    """Jobs have fits of their own, so one sweep does not need file locks to span the nodes."""

    poll_seconds = 10.0

    def __init__(self, seat: Seat, fits: Sequence[PlannedFit]) -> None:
        super().__init__(seat, fits)
        if not shutil.which("sbatch"):
            raise UserError(
                "hydra/launcher=submitit_slurm needs Slurm's sbatch, which is not on the path. "
                "Run it on a cluster's login node, or use hydra/launcher=joblib."
            )
        self.params = params = self.launcher.params
        trainers = [fit.settings.trainer for fit in fits]
        params["name"] += f"-{self.name}"  # by which its jobs are found, and cancelled
        params["submitit_folder"] = str(self.task.folder)
        self._default(
            max(trainer.threads or 2 for trainer in trainers), "cpus_per_task", "cpus_per_gpu"
        )
        self._default(
            math.ceil(max(map(memory_needed, fits)) / 2**30) + 1,
            "mem_gb",
            "mem_per_cpu",
            "mem_per_gpu",
        )
        if any(f.settings.model.network and f.settings.trainer.accelerator == "cuda" for f in fits):
            self._default(1, "gpus_per_node", "gpus_per_task", "gres")
        has_gpus = (
            params["gpus_per_node"] or params["gpus_per_task"] or "gpu" in str(params["gres"])
        )
        self.fits = settled(fits, params["cpus_per_task"] or params["cpus_per_gpu"], bool(has_gpus))
        if cpus := params["cpus_per_task"]:  # which srun does not inherit in Slurm 22.05 to 23.02
            params["setup"] = [f"export SRUN_CPUS_PER_TASK={cpus}", *(params["setup"] or [])]
        self._idle_arrays = 0
        self._faults: list[str] = []  # of the last array's GPUs
        limit = re.search(r"MaxArraySize *= *(\d+)", _ask("scontrol", "show", "config") or "")
        self.most = max(1, min(seat.max_jobs or _MOST_JOBS, int(limit[1]) if limit else _MOST_JOBS))
        self.at_once = min(self.most, params["array_parallelism"], len(fits))

    def _default(self, value: int, key: str, *alternatives: str) -> None:
        if all(self.params[name] is None for name in (key, *alternatives)):
            self.params[key] = value

    def __str__(self) -> str:
        keys = ("cpus_per_task", "gpus_per_node", "mem_gb", "timeout_min")
        asked = (f"{key}={self.params[key]}" for key in keys if self.params[key])
        return f"Slurm, as {self.params['name']} with {', '.join(asked)}"

    def deal(self, fits: Sequence[PlannedFit]) -> list[Sequence[PlannedFit]]:
        """A network a job, as far as an array can hold them."""
        networks = [fit for fit in fits if fit.settings.model.network]
        estimators = [fit for fit in fits if not fit.settings.model.network]
        jobs = min(self.most, max(len(networks), math.ceil(len(estimators) / _ESTIMATORS_A_JOB)))
        return [estimators[job::jobs] + networks[job::jobs] for job in range(jobs)]

    def configure(self, jobs: int) -> None:
        from submitit import SlurmJob

        # It asks sacct, which not every cluster has, and would give up on all jobs when one fails.
        SlurmJob.watcher.update = lambda: None  # type: ignore[method-assign]

    def avoid(self, ends: Sequence[JobEnd], has_advanced: bool) -> bool:
        """Slurm can exclude only whole nodes, so one that also ran a job well stays in."""
        failed = {end.node for end in ends if end.blames_card}
        failed -= {end.node for end in ends if not end.fault}
        excluded = [self.params["exclude"], *sorted(failed)]
        self.params["exclude"] = ",".join(filter(None, excluded)) or None
        self._idle_arrays = 0 if has_advanced else self._idle_arrays + 1
        self._faults = [end.fault for end in ends if end.fault]
        return self._idle_arrays < _MOST_IDLE_ARRAYS

    def is_running(self) -> bool:
        if self.outcome.done() and not self.outcome.exception():
            return False
        if not self._is_submitted():
            return not self.outcome.done()
        # No answer is not an empty queue: the controller may be restarting.
        return _ask("squeue", "--noheader", f"--name={self.params['name']}") != ""

    def _is_submitted(self) -> bool:
        return any(self.task.folder.glob("*_submitted.pkl"))

    def stop(self) -> None:
        super().stop()  # an sbatch may be under way
        _ask("scancel", f"--name={self.params['name']}")

    def explain(self, error: BaseException) -> str:
        if self._is_submitted():
            return super().explain(error)
        said = str(error).strip().rpartition("\n")[2].removeprefix("sbatch: error: ").rstrip(".")
        if self._faults:
            return f"error: Slurm has no other node for the fits ({said}). {self._faults[0]}"
        return (
            f"error: Slurm refused the jobs ({said}). Check hydra.launcher.partition, .account, "
            ".timeout_min and .mem_gb, or lower hydra.sweeper.max_jobs."
        )


def _ask(*command: str) -> str | None:
    """None if it fails."""
    answer = subprocess.run(command, capture_output=True, text=True)
    return None if answer.returncode else answer.stdout
