"""Say what a sweep is about to do, and what to beware of."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence

from anc_lightning.reporting.phrases import (
    caveats,
    contents,
    counted,
    dataset_name,
    scratch_mark,
    split_name,
    training,
)
from anc_lightning.study.labels import flatten
from anc_lightning.study.results import read_record
from anc_lightning.sweep.costs import disk_needed, size_text
from anc_lightning.sweep.crew import Crew
from anc_lightning.sweep.plan import PlannedFit, by_study

_SIDE_SETTINGS = {
    "gradcam.layer": "overlays",
    "gradcam.elementwise": "overlays",
    "dataset.positive": "overlays",
    "trainer.keep_weights": "files",
    "logger.mode": "W&B runs",
}


def _too_late(fit: PlannedFit) -> list[str]:
    """Settings that shape only what a fit leaves beside its predictions are not applied again."""
    if not (finished := fit.study.fits(fit.key.split, fit.key.method)):
        return []
    then = flatten(read_record(fit.study, finished[0])["config"])
    now = flatten(fit.settings.without_paths())
    return [
        f"Finished fits keep the {what} that they made with {key}={json.dumps(then[key])}."
        for key, what in _SIDE_SETTINGS.items()
        if then[key] != now[key]
    ]


def _disk(to_do: Sequence[PlannedFit], at_once: int) -> Iterator[tuple[str, str]]:
    for own in by_study(to_do):
        folder = own[0].study.folder
        needed, free = disk_needed(own, at_once), shutil.disk_usage(folder).free
        yield (
            "Disk",
            f"up to about {size_text(needed)} more in {folder}, which has {size_text(free)} free",
        )
        if needed > free:
            yield (
                "Warning",
                f"The disk may fill up. Free {size_text(needed - free)}, move the study, or save "
                "space with trainer.keep_weights=none or logger.mode=disabled.",
            )


def print_plan(fits: Sequence[PlannedFit], to_do: Sequence[PlannedFit], crew: Crew) -> None:
    """Each fact once, however many fits share it."""
    facts: dict[str, dict[str, None]] = defaultdict(dict)
    # One fit of a method speaks for the others, of which there may be thousands.
    for fit in {fit.kind: fit for fit in fits}.values():
        protocol, dataset, split = fit.settings.protocol, fit.dataset, fit.split
        audited = [item["text"] for item in fit.study.audit(split["dataset"])["warnings"]]
        for heading, lines in {
            "Study": [str(fit.study.folder)],
            "Data": [f"{dataset_name(dataset)}: {contents(dataset)}"],
            "Protocol": [f"{protocol.name}: {split_name(dataset, split)}"],
            "Method": [f"{fit.method['label']}: {training(fit.method)}{scratch_mark(fit.method)}"],
            "Note": dataset["notes"],
            "Warning": [*audited, *caveats(dataset, split), *_too_late(fit)],
        }.items():
            facts[heading] |= dict.fromkeys(lines)
    for heading, known in facts.items():
        for line in known:
            print(f"{heading:<10}{line}")
    for heading, line in _disk(to_do, crew.at_once):
        print(f"{heading:<10}{line}")
    counts = f"{len(fits) - len(to_do)} finished, {len(to_do)} to run"
    print(f"{'Plan':<10}{counted(len(fits), 'fit')}: {counts} on {crew}", flush=True)
