"""Own a sweep from its plan to its report and its exit status. One fit is a sweep of one."""

import sys
from collections.abc import Callable, Sequence

from anc_lightning.sweep.crew import Crew
from anc_lightning.sweep.datasets import forget_dataset
from anc_lightning.sweep.finish import finish
from anc_lightning.sweep.plan import PlannedFit, Request, by_study, plan_fits
from anc_lightning.sweep.plan_text import print_plan
from anc_lightning.sweep.settings import PRIVATE_KEYS, Settings


def run_sweep(
    planned: Sequence[PlannedFit],
    crew_for: Callable[[Sequence[PlannedFit]], Crew],
    is_sweep: bool = True,
) -> None:
    """Launch the fits that their studies lack, then report. Exits non-zero if any is missing."""
    fits = list({(fit.study.folder.resolve(), fit.key): fit for fit in planned}.values())
    crew = crew_for(fits)
    to_do = [fit for fit in crew.fits if not fit.study.has(fit.key)]
    print_plan(fits, to_do, crew)
    for own in by_study(fits):
        if not all(fit.study.has(fit.key) for fit in own):
            own[0].study.add_sweep(sys.argv[1:], PRIVATE_KEYS, (fit.key for fit in own))
    causes = set()

    def show_error(text: str) -> None:
        # Fits tend to fail alike, so a method's hundred errors are shown as one.
        if (cause := "".join(filter(str.isalpha, text))) not in causes:
            causes.add(cause)
            print(text, file=sys.stderr)

    if to_do:
        crew.run(to_do, show_error)

    forget_dataset()
    finished = [fit for fit in fits if fit.study.has(fit.key)]
    for own in by_study(finished):
        finish(own, is_sweep)
    if failed := len(fits) - len(finished):
        sys.exit(f"{failed} of {len(fits)} fits failed. Those that finished are kept.")


def run_alone(settings: Settings, overrides: list[str]) -> None:
    request = Request(settings, overrides, [settings.run or 0], [settings.fold or 0])
    run_sweep(plan_fits([request]), Crew, is_sweep=False)
