"""Own a sweep from its plan to its report and its exit status. One fit is a sweep of one."""

import os
import shlex
import sys
import traceback
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from anc_lightning.base.errors import UserError, explain
from anc_lightning.reporting.build import build_report, print_report
from anc_lightning.sweep.plan import PlannedFit, Setting, plan_fits, print_plan
from anc_lightning.sweep.progress import SweepProgress
from anc_lightning.sweep.settings import Settings

Launch = Callable[[Sequence[PlannedFit]], object]


@dataclass
class _Sweep:
    """What the jobs that run in the owner's process share with it."""

    to_do: list[PlannedFit]
    progress: SweepProgress
    errors: set[str] = field(default_factory=set)


_current: ContextVar[_Sweep | None] = ContextVar("sweep", default=None)


def run_alone(settings: Settings, overrides: list[str]) -> None:
    fits = plan_fits(Setting(settings, overrides), [settings.run or 0], [settings.fold or 0])
    run_sweep(fits, lambda to_do: run_job(to_do[0].settings, overrides))


def run_sweep(planned: Sequence[PlannedFit], launch: Launch) -> None:
    """Launch the fits that their studies lack, then report. Exits non-zero if any is missing."""
    fits = list({(fit.study.folder.resolve(), fit.key): fit for fit in planned}.values())
    to_do = [fit for fit in fits if not fit.study.has(fit.key)]
    print_plan(fits, len(to_do))
    if to_do:
        is_quick = all(fit.settings.protocol.name == "quick" for fit in to_do)
        progress = SweepProgress(len(to_do), sum(fit.work for fit in to_do), not is_quick)
        token = _current.set(_Sweep(to_do, progress))
        try:
            with progress.bar:
                launch(to_do)
        finally:
            _current.reset(token)

    finished = [fit for fit in fits if fit.study.has(fit.key)]
    for folder in dict.fromkeys(fit.study.folder for fit in finished):
        _report([fit for fit in finished if fit.study.folder == folder])
    if failed := len(fits) - len(finished):
        sys.exit(f"{failed} of {len(fits)} fits failed. Those that finished are kept.")


def run_job(settings: Settings, overrides: list[str]) -> None:
    """Run the fit that a launcher hands over. A failure is shown, and the other fits go on."""
    from anc_lightning.sweep.job import Job  # Lightning takes seconds to import

    if (sweep := _current.get()) is None:  # a worker of a parallel launcher
        (fit,) = plan_fits(Setting(settings, overrides), [settings.run or 0], [settings.fold or 0])
        Job(fit).run(lambda share: None)
        return
    fit = next(fit for fit in sweep.to_do if fit.settings == settings)
    try:
        with sweep.progress.fit(fit.name, fit.work):
            Job(fit).run(sweep.progress.update)
    except Exception as error:
        message = (
            explain(error) if isinstance(error, UserError | OSError) else traceback.format_exc()
        )
        if message not in sweep.errors:
            sweep.errors.add(message)
            print(message, file=sys.stderr)


def _report(fits: Sequence[PlannedFit]) -> None:
    """The files cover the whole study. The terminal shows this sweep and its parent methods."""
    study = fits[0].study
    shown = {
        (fit.key.split, method) for fit in fits for method in (fit.key.method, fit.method["parent"])
    }
    summaries = [
        s for s in build_report(study.folder) if (s.results.split_id, s.results.method_id) in shown
    ]
    print_report(
        study.folder,
        summaries,
        brief=any(not fit.method["ablation"] for fit in fits),
    )
    where = study.fit_folder(fits[0].key) if len(fits) == 1 else study.folder / "fits"
    print(f"Curves and Grad-CAM overlays: {where}")
    if any((runs := study.folder / "wandb").glob("offline-run-*")):
        quoted = shlex.quote(str(runs))
        print(f"W&B is offline. Browse: wandb leet {quoted}")
        print(f"Upload (the overlays show slices): wandb sync {quoted}{os.sep}offline-run-*")
