"""Own a sweep from its plan to its report and its exit status. One fit is a sweep of one."""

import os
import shlex
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence

from anc_lightning.base.errors import UserError, explain
from anc_lightning.reporting.build import build_report, print_report
from anc_lightning.sweep.datasets import forget_dataset
from anc_lightning.sweep.plan import PlannedFit, plan_fits, print_plan
from anc_lightning.sweep.progress import SweepProgress
from anc_lightning.sweep.settings import Settings

# Runs fits, and gives the errors of those that fail.
Launch = Callable[[Sequence[PlannedFit]], Iterable[BaseException]]


def run_serially(fits: Sequence[PlannedFit]) -> Iterator[BaseException]:
    """Run fits in this process, which then pays for imports and decoding once."""
    is_quick = all(fit.settings.protocol.name == "quick" for fit in fits)
    progress = SweepProgress(len(fits), sum(fit.work for fit in fits), not is_quick)
    with progress.bar:
        from anc_lightning.sweep.job import Job  # Lightning takes seconds to import

        for fit in fits:
            try:
                with progress.fit(fit.name, fit.work):
                    Job(fit).run(progress.update)
            except Exception as error:
                yield error


def run_sweep(planned: Sequence[PlannedFit], launch: Launch = run_serially) -> None:
    """Launch the fits that their studies lack, then report. Exits non-zero if any is missing."""
    fits = list({(fit.study.folder.resolve(), fit.key): fit for fit in planned}.values())
    to_do = [fit for fit in fits if not fit.study.has(fit.key)]
    print_plan(fits, len(to_do))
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
    for folder in dict.fromkeys(fit.study.folder for fit in finished):
        _report([fit for fit in finished if fit.study.folder == folder])
    if failed := len(fits) - len(finished):
        sys.exit(f"{failed} of {len(fits)} fits failed. Those that finished are kept.")


def run_alone(settings: Settings, overrides: list[str]) -> None:
    run_sweep(plan_fits(settings, overrides, [settings.run or 0], [settings.fold or 0]))


def run_in_worker(settings: Settings, overrides: list[str]) -> None:
    """Run the fit that a parallel launcher hands over. Its owner plans and reports."""
    from anc_lightning.sweep.job import Job

    (fit,) = plan_fits(settings, overrides, [settings.run or 0], [settings.fold or 0])
    Job(fit).run(lambda share: None)


def _report(fits: Sequence[PlannedFit]) -> None:
    """The files cover the whole study. The terminal shows this sweep and its parent methods."""
    study = fits[0].study
    shown = {(fit.key.split, key) for fit in fits for key in (fit.key.method, fit.method["parent"])}
    summaries = [
        summary
        for summary in build_report(study.folder)
        if (summary.results.split_id, summary.results.method_id) in shown
    ]
    if len(fits) == 1:
        key = fits[0].key
        own = next(summary for summary in summaries if summary.results.method_id == key.method)
        if key.run not in own.runs.index:
            print(own.one_fold(key.run, key.fold), "Add -m to run every fold.")
    print_report(study.folder, summaries, brief=any(not fit.method["ablation"] for fit in fits))
    where = study.fit_folder(fits[0].key) if len(fits) == 1 else study.folder / "fits"
    print(f"Curves and Grad-CAM overlays: {where}")
    if any((runs := study.folder / "wandb").glob("offline-run-*")):
        quoted = shlex.quote(str(runs))
        print(f"W&B is offline. Browse: wandb leet {quoted}")
        print(f"Upload (the overlays show slices): wandb sync {quoted}{os.sep}offline-run-*")
