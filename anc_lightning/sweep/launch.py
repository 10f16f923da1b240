"""Hand fits to one of Hydra's launchers, and watch them arrive in their study."""

import copy
import pickle
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from hydra.core.utils import JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig, read_write

from anc_lightning.base.errors import UserError, first_line
from anc_lightning.base.files import naming
from anc_lightning.study.results import read_record
from anc_lightning.sweep.crew import Crew, error_text, progress_of
from anc_lightning.sweep.datasets import forget_dataset
from anc_lightning.sweep.plan import PlannedFit
from anc_lightning.sweep.progress import SweepProgress
from anc_lightning.sweep.worker import JobEnd, Task


@dataclass(frozen=True)
class Seat:
    """What Hydra gave the sweeper."""

    launcher: Any
    config: DictConfig
    context: HydraContext
    max_jobs: int | None


class Launch(Crew):
    """A launcher that we know nothing of gets a job for each fit. The others adjust that."""

    poll_seconds = 0.5

    def __init__(self, seat: Seat, fits: Sequence[PlannedFit]) -> None:
        super().__init__(fits)
        self.seat, self.launcher = seat, seat.launcher
        self.name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        folder = fits[0].study.folder.absolute() / "jobs" / self.name
        self.task = Task(folder, gpus=[], follows_owner=False, has_log=True)
        self.outcome: Future[Sequence[Any]] = Future()
        self.ends: dict[Path, JobEnd] = {}  # of the jobs that were launched last
        self._warned: set[str] = set()

    def __str__(self) -> str:
        return type(self.launcher).__name__

    def deal(self, fits: Sequence[PlannedFit]) -> list[Sequence[PlannedFit]]:
        """Each job's fits."""
        jobs = min(len(fits), self.seat.max_jobs or len(fits))
        return [fits[job::jobs] for job in range(jobs)]

    def configure(self, jobs: int) -> None:
        """Settle what the launcher's preset leaves open."""

    def avoid(self, ends: Sequence[JobEnd], has_advanced: bool) -> bool:
        """Keep new jobs off the GPUs that failed. Whether it is worth launching any."""
        return has_advanced

    def is_running(self) -> bool:
        return not self.outcome.done()

    def stop(self) -> None:
        """The owner is leaving early."""
        wait([self.outcome], timeout=2)

    def explain(self, error: BaseException) -> str:
        logs = f"See the logs in {self.task.folder}" if self.task.has_log else "Check the memory"
        return f"error: a job ended early ({first_line(error)}). {logs}, and run the command again."

    def run(self, fits: Sequence[PlannedFit], show_error: Callable[[str], None]) -> None:
        """What retired jobs leave undone is launched again, while there is somewhere to run it."""
        forget_dataset()  # each job has its own copy
        folder, progress = self.task.folder, progress_of(fits, self.at_once)
        folder.mkdir(parents=True)
        if self.task.has_log:
            print(f"{'Logs':<10}{folder}", flush=True)
        while left := self._run_jobs(fits, progress, show_error):
            ends = list(self.ends.values())
            if not self.avoid(ends, len(left) < len(fits)):
                for fault in filter(None, (end.fault for end in ends)):
                    show_error(f"error: {fault}")
                break
            fits = left
        with suppress(OSError):  # it has logs
            folder.rmdir()

    def _run_jobs(
        self, fits: Sequence[PlannedFit], progress: SweepProgress, show_error: Callable[[str], None]
    ) -> Sequence[PlannedFit]:
        """Launch jobs and wait for them. Gives the fits that retired jobs have left undone."""
        shares, folder = self.deal(fits), self.task.folder
        for job, share in enumerate(shares):
            with naming(folder):
                self.task.fits_file(job).write_bytes(pickle.dumps(share))
        self.outcome, self.ends = Future(), {}
        self.configure(len(shares))
        try:
            with FileLock(self.task.owner_file):
                threading.Thread(target=self._launch, args=[len(shares)], daemon=True).start()
                left = self._watch(fits, progress, show_error)
        except BaseException:
            self.stop()
            raise
        if left:
            for text in self._job_errors():
                show_error(text)
        for file in [*folder.rglob("*.pkl"), *folder.glob("*.error"), *self.ends]:
            file.unlink(missing_ok=True)
        retired = (shares[end.job] for end in self.ends.values() if end.fault)
        handed_back = {id(fit) for share in retired for fit in share}
        return [fit for fit in left if id(fit) in handed_back]  # not those of a cancelled job

    def _launch(self, jobs: int) -> None:
        outcome = self.outcome  # a later launch has its own
        if hasattr(signal, "pthread_sigmask"):
            # Workers inherit this, so Ctrl-C reaches the owner alone, and ends in its one line.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            # Hydra composes a config for each job. Ours have their settings, and get the defaults.
            config = copy.deepcopy(self.seat.config)
            with read_write(config.hydra):
                given = config.hydra.overrides.hydra
                config.hydra.overrides.hydra = [item for item in given if "hydra.job." in item]
            self.launcher.setup(
                hydra_context=self.seat.context, task_function=self.task, config=config
            )
            outcome.set_result(self.launcher.launch([[]] * jobs, initial_job_idx=0))
        except BaseException as error:
            outcome.set_exception(error)

    def _watch(
        self, fits: Sequence[PlannedFit], progress: SweepProgress, show_error: Callable[[str], None]
    ) -> Sequence[PlannedFit]:
        is_running = True
        with progress.bar:
            while is_running:
                if self.outcome.done():  # with an error, while other jobs go on
                    time.sleep(self.poll_seconds)
                wait([self.outcome], self.poll_seconds)
                is_running = self.is_running()
                fits = [fit for fit in fits if not self._has_ended(fit, progress, show_error)]
                self._note_ends()
        return fits

    def _note_ends(self) -> None:
        self.ends |= (new := self.task.job_ends(self.ends))
        for end in new.values():
            line = f"warning: a worker on {end.node} retired and handed back its fits: {end.fault}"
            if end.blames_card and line not in self._warned:
                self._warned.add(line)
                print(line, file=sys.stderr)

    def _has_ended(
        self, fit: PlannedFit, progress: SweepProgress, show_error: Callable[[str], None]
    ) -> bool:
        if fit.study.has(fit.key):
            seconds = read_record(fit.study, fit.key)["seconds"]
            progress.forecast.add(fit.kind, seconds, 1.0)
            progress.end(fit.name, fit.kind, "done", seconds)
        elif (file := self.task.error_file(fit)).exists():
            progress.end(fit.name, fit.kind, "failed")
            show_error(file.read_text("utf-8"))
        else:
            return False
        return True

    def _job_errors(self) -> list[str]:
        if not self.outcome.done():
            return [self.explain(UserError("it was cancelled, or ran out of memory or time"))]
        if error := self.outcome.exception():
            return [self.explain(error)]
        failed = (job for job in self.outcome.result() if job.status == JobStatus.FAILED)
        return [error_text(job._return_value) for job in failed]


def settled(fits: Sequence[PlannedFit], threads: int, on_gpus: bool) -> list[PlannedFit]:
    """Give `threads` to the fits that have none, and keep a GPU's worker off the CPU."""

    def given(fit: PlannedFit) -> PlannedFit:
        trainer = replace(fit.settings.trainer, threads=fit.settings.trainer.threads or threads)
        if on_gpus and trainer.accelerator == "auto":  # or a card that vanishes would go unnoticed
            trainer = replace(trainer, accelerator="cuda")
        return replace(fit, settings=replace(fit.settings, trainer=trainer))

    return list(map(given, fits))
