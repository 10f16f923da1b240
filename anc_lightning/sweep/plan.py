"""Enter each setting in its study, list its fits, and say what is about to happen."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from rich.console import Console

from anc_lightning.base.files import digest
from anc_lightning.data.dataset import Dataset
from anc_lightning.data.folds import Split, assign_folds, check_feasible, count_shared, partition
from anc_lightning.reporting.phrases import caveats, contents, dataset_name, split_name, training
from anc_lightning.study.labels import Record, flatten
from anc_lightning.study.results import read_record
from anc_lightning.study.store import FitKey, Study
from anc_lightning.sweep import identity
from anc_lightning.sweep.datasets import dataset_for
from anc_lightning.sweep.parts import check_parts
from anc_lightning.sweep.settings import Settings
from anc_lightning.training.tuning import Hardware, choose_hardware

_SIDE_SETTINGS = {
    "gradcam.layer": "overlays",
    "gradcam.elementwise": "overlays",
    "dataset.positive": "overlays",
    "trainer.keep_weights": "files",
    "logger.mode": "W&B runs",
}


@dataclass(frozen=True)
class PlannedFit:
    settings: Settings  # with its run and fold
    overrides: list[str]
    study: Study
    key: FitKey
    hardware: Hardware

    @property
    def split(self) -> Record:
        return self.study.splits[self.key.split]

    @property
    def dataset(self) -> Record:
        return self.study.datasets[self.split["dataset"]]

    @property
    def method(self) -> Record:
        return self.study.methods[self.key.method]

    @property
    def name(self) -> str:
        return f"{self.method['label']}, run {self.key.run}, fold {self.key.fold}"

    @property
    def work(self) -> float:
        """In proportion to the fit's time: about how many pixels it trains on."""
        protocol = self.settings.protocol
        share = 1 - 1 / max(protocol.folds, 2)
        return self.dataset["slices"] * share * protocol.epochs * protocol.size**2


def split_of(settings: Settings) -> Split:
    return Split(settings.protocol.split, settings.protocol.folds, settings.seed)


def plan_fits(
    settings: Settings, overrides: list[str], runs: Sequence[int], folds: Sequence[int]
) -> list[PlannedFit]:
    """Check a setting against its data, enter it in its study, and list these fits of it."""
    trainer = settings.trainer
    hardware = choose_hardware(trainer.accelerator, trainer.precision, trainer.threads)
    with Console().status("Reading the slices"):  # shown in a terminal only
        dataset, split = dataset_for(settings), split_of(settings)
    check_feasible(dataset.catalogue, split)
    check_parts(settings, len(dataset.classes))

    study = Study.create(settings.study_folder)
    description = _describe(dataset) | {"path": settings.dataset.path}
    study.add_dataset(dataset.id, settings.dataset.name, description, dataset.catalogue)
    split_id = study.add_split(_split_record(dataset, split))
    method_id = study.add_method(
        identity.method_settings(settings),
        identity.ablation_record(settings),
        partial(identity.departures, settings, overrides),
    )
    return [
        PlannedFit(
            replace(settings, run=run, fold=fold),
            [*overrides, f"run={run}", f"fold={fold}"],
            study,
            FitKey(split_id, method_id, run, fold),
            hardware,
        )
        for run in runs
        for fold in folds
    ]


def saved_folds(fit: PlannedFit, dataset: Dataset) -> NDArray[np.int64]:
    deal = partial(assign_folds, dataset.catalogue, split_of(fit.settings), fit.key.run)
    return fit.study.folds(fit.key.split, fit.key.run, deal)


def _describe(dataset: Dataset) -> dict[str, object]:
    catalogue = dataset.catalogue
    known = catalogue[catalogue.patient != ""]
    return {
        "synthetic": dataset.synthetic,
        "classes": dataset.classes,
        "positive": dataset.positive,
        "counts": np.bincount(dataset.labels).tolist(),
        "slices": len(catalogue),
        "patients": known.patient.nunique(),
        "mixed_patients": int((known.groupby("patient").label.nunique() > 1).sum()),
        "largest_group": int(catalogue.group.value_counts().max()),
        "without_patient": len(catalogue) - len(known),
    }


def _split_record(dataset: Dataset, split: Split) -> dict[str, object]:
    record = {"dataset": dataset.id, **vars(split)}
    if split.kind == "official":
        catalogue = dataset.catalogue
        parts = partition(catalogue, split.kind, assign_folds(catalogue, split, 0) == 0, 0, 0)
        record |= {
            "parts": digest(catalogue.part.tolist()),
            "shared": count_shared(catalogue, parts),
        }
    return record


def _too_late(fit: PlannedFit) -> list[str]:
    """Settings that shape only what a fit leaves beside its predictions are not applied again."""
    if not fit.study.has(fit.key):
        return []
    then = flatten(read_record(fit.study, fit.key)["config"])
    now = flatten(fit.settings.without_paths())
    return [
        f"Finished fits keep the {what} that they made with {key}={json.dumps(then[key])}."
        for key, what in _SIDE_SETTINGS.items()
        if then[key] != now[key]
    ]


def print_plan(fits: Sequence[PlannedFit], to_do: int) -> None:
    """Each fact once, however many fits share it."""
    facts: dict[str, dict[str, None]] = defaultdict(dict)
    for fit in fits:
        study, protocol, dataset, split = fit.study, fit.settings.protocol, fit.dataset, fit.split
        for heading, lines in {
            "Study": [str(study.folder)],
            "Data": [f"{dataset_name(dataset)}: {contents(dataset)}"],
            "Protocol": [f"{protocol.name}: {split_name(dataset, split)}, {training(fit.method)}"],
            "Method": [fit.method["label"]],
            "Warning": [*caveats(dataset, split), *_too_late(fit)],
        }.items():
            facts[heading] |= dict.fromkeys(lines)
    for heading, known in facts.items():
        for line in known:
            print(f"{heading:<10}{line}")
    total = "1 fit" if len(fits) == 1 else f"{len(fits)} fits"
    counts = f"{len(fits) - to_do} finished, {to_do} to run"
    print(f"{'Plan':<10}{total}: {counts} on {fits[0].hardware}", flush=True)
