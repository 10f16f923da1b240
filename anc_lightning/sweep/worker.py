"""What a launcher's job does: run the fits that the sweep's owner has planned for it.

This imports nothing heavy, since a worker must take its GPU before torch looks for one.
"""

import json
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Container
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig

from anc_lightning.base.errors import UserError
from anc_lightning.base.files import digest, write_json, write_text
from anc_lightning.base.process import prepare_process

if TYPE_CHECKING:
    from anc_lightning.sweep.plan import PlannedFit


@dataclass(frozen=True)
class JobEnd:
    """Where a job ran, and why it retired if it left its fits to others."""

    job: int
    node: str
    gpu: str | None  # of those that the owner shared out
    fault: str | None = None
    blames_card: bool = False  # otherwise a new process can use that card


@dataclass(frozen=True)
class Task:
    """The function that Hydra's launcher calls. It talks to the owner through `folder`."""

    folder: Path
    gpus: list[str]  # which the jobs take in turn. Empty: each keeps those that it is given
    follows_owner: bool
    has_log: bool
    largest_card: int = 0  # bytes

    def __call__(self, _: object) -> None:
        prepare_process()  # a cluster need not pass on the owner's environment
        job = HydraConfig.get().job.num
        # A study is safe at any moment. Lightning would turn this signal into status 0.
        signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
        if self.follows_owner:
            self.follow_owner()
        if gpu := self.gpus[job % len(self.gpus)] if self.gpus else None:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu

        from anc_lightning.sweep.crew import run_fits
        from anc_lightning.training.gpus import SpoiltProcess, UnusableGpu

        fits = pickle.loads(self.fits_file(job).read_bytes())
        for fit in {fit.kind: fit for fit in fits}.values():
            _check_unchanged(fit)
        end = JobEnd(job, os.environ.get("SLURMD_NODENAME") or socket.gethostname(), gpu)
        try:
            run_fits(
                fits,
                lambda fit, text: write_text(self.error_file(fit), text),
                lambda fit: self.error_file(fit).exists(),
                quiet=not self.has_log,
                largest_card=self.largest_card,
            )
        except UnusableGpu as fault:
            end = replace(end, fault=str(fault), blames_card=not isinstance(fault, SpoiltProcess))
            if self.has_log:
                print(f"Retired: {fault}", flush=True)
        write_json(self.folder / f"job-{job}.end", asdict(end))
        if wandb := sys.modules.get("wandb"):
            wandb.teardown()  # joblib keeps this process, which may never exit in order

    def job_ends(self, known: Container[Path]) -> dict[Path, JobEnd]:
        """Those that are new."""
        files = (file for file in self.folder.glob("job-*.end") if file not in known)
        return {file: JobEnd(**json.loads(file.read_bytes())) for file in files}

    def fits_file(self, job: int) -> Path:
        return self.folder / f"fits-{job}.pkl"

    def error_file(self, fit: "PlannedFit") -> Path:
        return self.folder / f"{digest([fit.settings.study, vars(fit.key)])}.error"

    @property
    def owner_file(self) -> Path:
        """The owner holds a lock on this for as long as it wants its workers."""
        return self.folder.parents[1] / ".locks" / self.folder.name

    def follow_owner(self) -> None:
        """End this process when the owner lets go, as the system does for it after SIGKILL."""

        def wait() -> None:
            try:
                FileLock(self.owner_file).acquire(poll_interval=0.1)
            finally:
                os._exit(1)

        threading.Thread(target=wait, daemon=True).start()


def _check_unchanged(fit: "PlannedFit") -> None:
    """A job may wait in a queue for days."""
    from anc_lightning.sweep.identity import method_settings

    if method_settings(fit.settings) != fit.method["settings"]:
        raise UserError(
            f"the code of {fit.method['label']} changed during the sweep. Run it again."
        )
