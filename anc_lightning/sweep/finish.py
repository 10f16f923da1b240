"""End a sweep: write its study's report, print its tables, and give them to W&B."""

import os
import shlex
from collections.abc import Sequence

from anc_lightning.reporting.build import build_report
from anc_lightning.reporting.dashboard import publish
from anc_lightning.reporting.terminal import print_report
from anc_lightning.sweep.job import describe_run
from anc_lightning.sweep.plan import PlannedFit


def finish(fits: Sequence[PlannedFit], is_sweep: bool) -> None:
    """`fits` are finished, and of one study. The terminal shows only the splits that they used."""
    first, folder = fits[0], fits[0].study.folder
    report = build_report(folder, page=first.settings.report.page, keep_unchanged=True)
    if len(fits) == 1:
        own = report.summary(first.key.split, first.key.method)
        if first.key.run not in own.results.complete_runs:
            print(own.one_fold(first.key.run, first.key.fold), "Add -m to run every fold.")
    print_report(report, {fit.key.split for fit in fits})
    if any(fit.settings.model.network for fit in fits):
        where = first.study.fit_folder(first.key) if len(fits) == 1 else folder / "fits"
        print(f"Curves and Grad-CAM overlays: {where}")
    if is_sweep and (url := publish(report, describe_run(first, "summary", "summary", {}))):
        print(f"W&B workspace: {url}")
    if any((runs := folder / "wandb").glob("offline-run-*")):
        quoted = shlex.quote(str(runs))
        switch = "$env:{}='false';" if os.name == "nt" else "{}=false"  # or it sends telemetry
        print(
            "W&B is offline. Browse:", switch.format("WANDB_ERROR_REPORTING"), "wandb leet", quoted
        )
        print(f"Upload (the runs show slices): wandb sync {quoted}{os.sep}offline-run-*")
