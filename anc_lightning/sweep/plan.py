"""Enter each setting in its study, list its fits, and say what is about to happen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.files import digest
from anc_lightning.data.dataset import Dataset
from anc_lightning.data.folds import Split, assign_folds, check_feasible, count_shared, partition
from anc_lightning.reporting.tables import caveats
from anc_lightning.study.store import FitKey, Study
from anc_lightning.sweep import identity
from anc_lightning.sweep.parts import check_parts, dataset_for
from anc_lightning.sweep.settings import Settings
from anc_lightning.training.tuning import Hardware, choose_hardware


@dataclass(frozen=True)
class Setting:
    """One point of a sweep, and the overrides that compose it."""

    settings: Settings
    overrides: list[str]


@dataclass(frozen=True)
class PlannedFit:
    settings: Settings  # with its run and fold
    overrides: list[str]
    study: Study
    key: FitKey
    hardware: Hardware

    @property
    def name(self) -> str:
        return f"{self.study.methods[self.key.method]['label']}, run {self.key.run}, fold {self.key.fold}"

    @property
    def work(self) -> float:
        """In proportion to the fit's time: about how many pixels it trains on."""
        protocol = self.settings.protocol
        slices: int = self.study.datasets[self.study.splits[self.key.split]["dataset"]]["slices"]
        return slices * protocol.epochs * protocol.size**2 * (1 - 1 / max(protocol.folds, 2))


def split_of(settings: Settings) -> Split:
    return Split(settings.protocol.split, settings.protocol.folds, settings.seed)


def plan_fits(setting: Setting, runs: Sequence[int], folds: Sequence[int]) -> list[PlannedFit]:
    """Check a setting against its data, enter it in its study, and save its runs' folds."""
    settings = setting.settings
    trainer = settings.trainer
    hardware = choose_hardware(trainer.accelerator, trainer.precision, trainer.threads)
    dataset, split = dataset_for(settings), split_of(settings)
    check_feasible(dataset.catalogue, split)
    check_parts(settings, len(dataset.classes))

    study = Study.create(settings.study_folder)
    study.add_dataset(dataset.id, settings.dataset.name, _describe(dataset), dataset.catalogue)
    split_id = study.add_split(_split_record(dataset, split))
    method_id = study.add_method(
        identity.method_settings(settings),
        identity.ablation_record(settings),
        identity.departures(settings, setting.overrides),
    )
    return [
        PlannedFit(
            replace(settings, run=run, fold=fold),
            [*setting.overrides, f"run={run}", f"fold={fold}"],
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
    patients = dataset.catalogue.patient
    return {
        "synthetic": dataset.synthetic,
        "classes": dataset.classes,
        "positive": dataset.positive,
        "counts": np.bincount(dataset.labels).tolist(),
        "slices": len(patients),
        "patients": patients[patients != ""].nunique(),
        "without_patient": int((patients == "").sum()),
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


def print_plan(fits: Sequence[PlannedFit], to_do: int) -> None:
    lines = []
    for fit in fits:
        study, protocol = fit.study, fit.settings.protocol
        split = study.splits[fit.key.split]
        dataset = study.datasets[split["dataset"]]
        counts = ", ".join(
            f"{count} {name}"
            for name, count in zip(dataset["classes"], dataset["counts"], strict=True)
        )
        patients = f" of {dataset['patients']} patients" if dataset["patients"] else ""
        positive = f"; positive: {dataset['positive']}" if dataset["positive"] else ""
        synthetic = " (synthetic)" if dataset["synthetic"] else ""
        division = (
            "the official split"
            if split["kind"] == "official"
            else f"{split['folds']} folds by {split['kind']}"
        )
        lines += [
            (0, f"Study     {study.folder}"),
            (
                1,
                f"Data      {dataset['label']}{synthetic}: {dataset['slices']} slices{patients} ({counts}){positive}",
            ),
            (
                2,
                f"Protocol  {protocol.name}: {division}, {protocol.epochs} epochs, {protocol.size} pixels",
            ),
            (3, f"Method    {study.methods[fit.key.method]['label']}"),
            *((4, f"Warning   {caveat}") for caveat in caveats(dataset, split)),
        ]
    print(*(line for _, line in sorted(dict.fromkeys(lines), key=lambda item: item[0])), sep="\n")
    print(
        f"Plan      {len(fits)} {'fit' if len(fits) == 1 else 'fits'}: {len(fits) - to_do} finished, {to_do} to run on {fits[0].hardware}",
        flush=True,
    )
