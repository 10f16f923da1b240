"""Own a sweep from its plan to its report and its exit status. One fit is a sweep of one."""

import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence

from anc_lightning.base.errors import UserError, explain
from anc_lightning.sweep.datasets import forget_dataset
from anc_lightning.sweep.finish import finish
from anc_lightning.sweep.job import run_job
from anc_lightning.sweep.plan import PlannedFit, Request, plan_fits
from anc_lightning.sweep.plan_text import print_plan
from anc_lightning.sweep.progress import SweepProgress
from anc_lightning.sweep.settings import PRIVATE_KEYS, Settings

# Runs fits, and gives the errors of those that fail.
Launch = Callable[[Sequence[PlannedFit]], Iterable[BaseException]]


def run_serially(fits: Sequence[PlannedFit]) -> Iterator[BaseException]:
    """Run fits in this process, which then pays for imports and decoding once."""
    is_quick = all(fit.settings.protocol.name == "quick" for fit in fits)
    progress = SweepProgress(len(fits), sum(fit.work for fit in fits), not is_quick)
    with progress.bar:
        for fit in fits:
            try:
                with progress.fit(fit.name, fit.work):
                    run_job(fit, progress.update)
            except Exception as error:
                yield error


def run_sweep(planned: Sequence[PlannedFit], launch: Launch, is_sweep: bool = True) -> None:
    """Launch the fits that their studies lack, then report. Exits non-zero if any is missing."""
    fits = list({(fit.study.folder.resolve(), fit.key): fit for fit in planned}.values())
    to_do = [fit for fit in fits if not fit.study.has(fit.key)]
    print_plan(fits, len(to_do))
    for own in _by_study(fits):
        if not all(fit.study.has(fit.key) for fit in own):
            own[0].study.add_sweep(sys.argv[1:], PRIVATE_KEYS, (fit.key for fit in own))
    causes = set()
    for error in launch(to_do) if to_do else []:
        # Fits tend to fail alike, so a method's hundred errors are shown as one.
        if (cause := "".join(filter(str.isalpha, repr(error)))) not in causes:
            causes.add(cause)
            if isinstance(error, UserError | OSError):
                print(explain(error), file=sys.stderr)
            else:
                traceback.print_exception(error)

    forget_dataset()
    finished = [fit for fit in fits if fit.study.has(fit.key)]
    for own in _by_study(finished):
        finish(own, is_sweep)
    if failed := len(fits) - len(finished):
        sys.exit(f"{failed} of {len(fits)} fits failed. Those that finished are kept.")


def run_alone(settings: Settings, overrides: list[str]) -> None:
    run_sweep([_plan_one(settings, overrides)], run_serially, is_sweep=False)


def run_in_worker(settings: Settings, overrides: list[str]) -> None:
    """Run the fit that a parallel launcher hands over. Its owner plans and reports."""
    run_job(_plan_one(settings, overrides), lambda share: None)


def _plan_one(settings: Settings, overrides: list[str]) -> PlannedFit:
    return plan_fits([Request(settings, overrides, [settings.run or 0], [settings.fold or 0])])[0]


def _by_study(fits: Sequence[PlannedFit]) -> list[list[PlannedFit]]:
    folders = dict.fromkeys(fit.study.folder for fit in fits)
    return [[fit for fit in fits if fit.study.folder == folder] for folder in folders]
