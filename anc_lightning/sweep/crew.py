"""Run a sweep's fits in this process. `launchers.py` has the crews that run them in others."""

import errno
import gc
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache

import torch
from filelock import Timeout

from anc_lightning.base.errors import UserError, explain
from anc_lightning.sweep.costs import work
from anc_lightning.sweep.forecast import Forecast
from anc_lightning.sweep.job import run_job
from anc_lightning.sweep.plan import PlannedFit
from anc_lightning.sweep.progress import SweepProgress
from anc_lightning.training.gpus import UnusableGpu, gpu_fault

# Every later fit would train, and then fail in the same way.
_CANNOT_STORE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}


class Crew:
    """Whoever runs the fits: here, this process, which then pays for imports and decoding once.

    Hydra's serial launcher would compose every job again, from files that may have been edited.
    """

    at_once = 1

    def __init__(self, fits: Sequence[PlannedFit]) -> None:
        self.fits = fits  # all of the sweep's, finished or not

    def __str__(self) -> str:
        # Estimators stay on the CPU, so a network speaks for the sweep.
        return str(max(self.fits, key=lambda fit: bool(fit.settings.model.network)).hardware)

    def run(self, fits: Sequence[PlannedFit], show_error: Callable[[str], None]) -> None:
        try:
            run_fits(fits, lambda fit, text: show_error(text))
        except UnusableGpu as fault:
            show_error(explain(fault))


def progress_of(fits: Sequence[PlannedFit], at_once: int = 1, quiet: bool = False) -> SweepProgress:
    is_quick = all(fit.settings.protocol.name == "quick" for fit in fits)
    forecast = Forecast(((fit.kind, work(fit)) for fit in fits), at_once)
    return SweepProgress(forecast, not is_quick, quiet)


def run_fits(
    fits: Sequence[PlannedFit],
    on_failure: Callable[[PlannedFit, str], None],
    has_failed: Callable[[PlannedFit], bool] = lambda fit: False,
    quiet: bool = False,
    largest_card: int = 0,
) -> None:
    """A fit that another process holds goes to the back, and is waited for only then.

    Raises `UnusableGpu` if the GPU is at fault, and leaves that fit and the rest to others.
    """
    progress = progress_of(fits, quiet=quiet)
    queue = deque((fit, False) for fit in fits)
    with progress.bar:
        while queue:
            fit, wait = queue.popleft()
            try:
                turn = fit.study.lock(fit.key).acquire(blocking=wait)
            except Timeout:
                queue.append((fit, True))
                continue
            with turn:
                if fit.study.has(fit.key) or has_failed(fit):
                    progress.end(fit.name, fit.kind, "run by another process")
                    continue
                if error := _attempt(fit, progress, largest_card):
                    on_failure(fit, error)
            if queue and fit.settings.model.network:
                _free_network()


def _free_network() -> None:
    """A trainer and its network refer to each other, so dozens would wait for the collector."""
    gc.collect()
    _freeze_once()


@cache
def _freeze_once() -> None:
    """What outlives the first fit is the libraries', which later collections need not visit."""
    gc.freeze()


def _attempt(fit: PlannedFit, progress: SweepProgress, largest_card: int) -> str | None:
    is_on_gpu = False
    try:
        with progress.fit(fit.name, fit.kind):
            is_on_gpu = fit.hardware.accelerator == "cuda"
            run_job(fit, progress.update)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _CANNOT_STORE:
            raise error from None
        if fault := gpu_fault(error, is_on_gpu, largest_card):
            raise fault from None
        if isinstance(error, torch.OutOfMemoryError):
            return (
                f"error: {fit.method['label']} is too large for the GPU's memory. "
                "Lower protocol.batch_size or protocol.size."
            )
        return error_text(error)
    return None


def error_text(error: BaseException) -> str:
    """One line if the user can fix it, and else its traceback."""
    if isinstance(error, UserError | OSError):
        return explain(error)
    return "".join(traceback.format_exception(error)).rstrip()
