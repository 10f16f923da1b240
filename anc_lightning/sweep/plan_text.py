"""Say what a sweep is about to do, and what to beware of."""

import json
from collections import defaultdict
from collections.abc import Sequence

from anc_lightning.reporting.phrases import (
    caveats,
    contents,
    dataset_name,
    scratch_mark,
    split_name,
    training,
)
from anc_lightning.study.labels import flatten
from anc_lightning.study.results import read_record
from anc_lightning.sweep.plan import PlannedFit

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


def print_plan(fits: Sequence[PlannedFit], to_do: int) -> None:
    """Each fact once, however many fits share it."""
    facts: dict[str, dict[str, None]] = defaultdict(dict)
    # One fit of a method speaks for the others, of which there may be thousands.
    for fit in {(fit.study.folder, fit.key.split, fit.key.method): fit for fit in fits}.values():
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
    total = "1 fit" if len(fits) == 1 else f"{len(fits)} fits"
    counts = f"{len(fits) - to_do} finished, {to_do} to run"
    print(f"{'Plan':<10}{total}: {counts} on {fits[0].hardware}", flush=True)
