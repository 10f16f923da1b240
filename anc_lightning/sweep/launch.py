"""Hand fits to one of Hydra's launchers, and watch them arrive in their study."""

import copy
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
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
from anc_lightning.sweep.worker import Task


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

    def __str__(self) -> str:
        return type(self.launcher).__name__

    def deal(self, fits: Sequence[PlannedFit]) -> list[Sequence[PlannedFit]]:
        """Each job's fits."""
        jobs = min(len(fits), self.seat.max_jobs or len(fits))
        return [fits[job::jobs] for job in range(jobs)]

    def configure(self, jobs: int) -> None:
        """Settle what the launcher's preset leaves open."""

    def is_running(self) -> bool:
        return not self.outcome.done()

    def stop(self) -> None:
        """The owner is leaving early."""
        wait([self.outcome], timeout=2)

    def explain(self, error: BaseException) -> str:
        logs = f"See the logs in {self.task.folder}" if self.task.has_log else "Check the memory"
        return f"error: a job ended early ({first_line(error)}). {logs}, and run the command again."

    def run(self, fits: Sequence[PlannedFit], show_error: Callable[[str], None]) -> None:
        forget_dataset()  # each job has its own copy
        shares, folder = self.deal(fits), self.task.folder
        folder.mkdir(parents=True)
        for job, share in enumerate(shares):
            with naming(folder):
                self.task.fits_file(job).write_bytes(pickle.dumps(share))
        self.configure(len(shares))
        if self.task.has_log:
            print(f"{'Logs':<10}{folder}", flush=True)
        try:
            with FileLock(self.task.owner_file):
                threading.Thread(target=self._launch, args=[len(shares)], daemon=True).start()
                missing = self._watch(fits, show_error)
        except BaseException:
            self.stop()
            raise
        if missing:
            for text in self._job_errors():
                show_error(text)
        for file in [*folder.rglob("*.pkl"), *folder.glob("*.error")]:
            file.unlink(missing_ok=True)
        with suppress(OSError):  # it has logs
            folder.rmdir()

    def _launch(self, jobs: int) -> None:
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
            self.outcome.set_result(self.launcher.launch([[]] * jobs, initial_job_idx=0))
        except BaseException as error:
            self.outcome.set_exception(error)

    def _watch(self, fits: Sequence[PlannedFit], show_error: Callable[[str], None]) -> bool:
        """Whether the jobs ended without a word of some fit."""
        progress, is_running = progress_of(fits, self.at_once), True
        with progress.bar:
            while is_running:
                if self.outcome.done():  # with an error, while other jobs go on
                    time.sleep(self.poll_seconds)
                wait([self.outcome], self.poll_seconds)
                is_running = self.is_running()
                fits = [fit for fit in fits if not self._has_ended(fit, progress, show_error)]
        return bool(fits)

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


def with_threads(fits: Sequence[PlannedFit], threads: int) -> list[PlannedFit]:
    """Give these to the fits whose `trainer.threads` is unset."""

    def given(fit: PlannedFit) -> PlannedFit:
        trainer = replace(fit.settings.trainer, threads=fit.settings.trainer.threads or threads)
        return replace(fit, settings=replace(fit.settings, trainer=trainer))

    return list(map(given, fits))
