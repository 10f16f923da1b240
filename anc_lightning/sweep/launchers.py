"""Choose who runs a sweep's fits, and set up the launchers whose workers are on this machine."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from hydra.plugins.launcher import Launcher

from anc_lightning.base.errors import UserError
from anc_lightning.sweep.costs import memory_needed
from anc_lightning.sweep.crew import Crew
from anc_lightning.sweep.launch import Launch, Seat, settled
from anc_lightning.sweep.machine import Machine
from anc_lightning.sweep.plan import PlannedFit
from anc_lightning.sweep.slurm import Slurm
from anc_lightning.sweep.worker import JobEnd


class Workers(Launch):
    """Each worker has all the fits, and takes the next one that no other holds."""

    def __init__(self, seat: Seat, fits: Sequence[PlannedFit], wanted: int | None) -> None:
        super().__init__(seat, fits)
        accelerators = {fit.hardware.accelerator for fit in fits}
        machine = Machine.here("cuda" if "cuda" in accelerators else "cpu")
        if wanted and wanted < -1:  # to joblib, -2 is all the cores but one
            wanted = max(1, machine.cores + 1 + wanted)
        if not wanted or wanted == -1:
            threads = max(fit.settings.trainer.threads or 1 for fit in fits)
            most = machine.workers(threads, max(map(memory_needed, fits)))
            wanted = 1 if "mps" in accelerators else most
        # Finished fits count too, so that a rerun gives the others the same threads and results.
        self.at_once = min(wanted, seat.max_jobs or wanted, len(fits))
        self.fits = settled(fits, machine.threads(self.at_once), "cuda" in accelerators)
        self.task = replace(
            self.task, gpus=machine.gpus, follows_owner=True, largest_card=machine.largest_card
        )

    def __str__(self) -> str:
        return f"{Crew.__str__(self)}, {self.at_once} at a time"

    def deal(self, fits: Sequence[PlannedFit]) -> list[Sequence[PlannedFit]]:
        return [fits] * min(self.at_once, len(fits))

    def avoid(self, ends: Sequence[JobEnd], has_advanced: bool) -> bool:
        failed, before = {end.gpu for end in ends if end.blames_card}, self.task.gpus
        if not (sound := [gpu for gpu in before if gpu not in failed]):
            return False
        each = math.ceil(self.at_once / len(before))
        self.at_once = min(self.at_once, each * len(sound))
        # A new task is a new initializer, for which joblib starts new processes.
        self.task = replace(self.task, gpus=sound)
        return has_advanced or sound != before


class Joblib(Workers):
    def __init__(self, seat: Seat, fits: Sequence[PlannedFit]) -> None:
        super().__init__(seat, fits, seat.launcher.joblib["n_jobs"])
        self.task = replace(self.task, has_log=False)

    def run(self, fits: Sequence[PlannedFit], show_error: Callable[[str], None]) -> None:
        # A lone worker on the CPU needs no process of its own. One on a GPU may have to retire.
        (Launch if len(self.deal(fits)) > 1 or self.task.gpus else Crew).run(self, fits, show_error)

    def configure(self, jobs: int) -> None:
        # From its start: a worker whose owner dies before sending it a job would idle for minutes.
        self.launcher.joblib["initializer"] = self.task.follow_owner
        self.launcher.joblib["n_jobs"] = max(jobs, 2)  # with 1, the job would run in this process


class SubmititLocal(Workers):
    def __init__(self, seat: Seat, fits: Sequence[PlannedFit]) -> None:
        if os.name == "nt":
            raise UserError(
                "hydra/launcher=submitit_local needs signals that Windows lacks. "
                "Use hydra/launcher=joblib."
            )
        super().__init__(seat, fits, seat.max_jobs)

    def configure(self, jobs: int) -> None:
        self.launcher.params["submitit_folder"] = str(self.task.folder)


_CREWS: dict[str, Callable[[Seat, Sequence[PlannedFit]], Crew]] = {
    "BasicLauncher": lambda seat, fits: Crew(fits),
    "JoblibLauncher": Joblib,
    "LocalLauncher": SubmititLocal,
}


def runs_here(launcher: Launcher) -> bool:
    return type(launcher).__name__ in _CREWS


def choose_crew(seat: Seat, fits: Sequence[PlannedFit]) -> Crew:
    name = type(seat.launcher).__name__
    return _CREWS.get(name, Slurm if name == "SlurmLauncher" else Launch)(seat, fits)
