"""Check each setting, enter it in its study, and list its fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from rich.console import Console

from anc_lightning.base.errors import UserError
from anc_lightning.base.files import digest
from anc_lightning.data.dataset import Dataset, Files
from anc_lightning.data.folds import (
    Split,
    assign_folds,
    check_feasible,
    count_shared,
    fold_count,
    held_out_sites,
    partition,
)
from anc_lightning.data.groups import is_inferred
from anc_lightning.study.labels import Record
from anc_lightning.study.pictures import write_pictures
from anc_lightning.study.store import FitKey, Study, method_id
from anc_lightning.sweep import identity
from anc_lightning.sweep.checks import within
from anc_lightning.sweep.datasets import audit_for, dataset_for
from anc_lightning.sweep.features import features_for
from anc_lightning.sweep.parts import check_parts
from anc_lightning.sweep.settings import Settings
from anc_lightning.training.tuning import Hardware, choose_hardware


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
        epochs = protocol.epochs if self.settings.model.network else 0  # an estimator takes moments
        return self.dataset["slices"] * share * epochs * protocol.size**2


def split_of(settings: Settings) -> Split:
    return Split(settings.protocol.split, settings.protocol.folds, settings.seed)


@dataclass(frozen=True)
class Request:
    """A setting and the fits that are wanted of it. No `folds` means all of them."""

    settings: Settings
    overrides: list[str]
    runs: Sequence[int]
    folds: Sequence[int]


def plan_fits(requests: Sequence[Request]) -> list[PlannedFit]:
    """Check every setting against its data, and only then enter any of them in its study."""
    with Console().status("Reading the slices and checking the models"):  # in a terminal only
        checked = [_checked(request) for request in requests]
        return [fit for request in checked for fit in _entered(request)]


def _checked(request: Request) -> Request:
    settings, protocol = request.settings, request.settings.protocol
    if not settings.model.family and any(o.startswith("model.name=") for o in request.overrides):
        raise UserError("model.name picks one of timm's models. Add model=timm, or use model=NAME.")
    _hardware(settings)
    dataset = dataset_for(settings)
    folds = fold_count(dataset.catalogue, protocol.split, protocol.folds)
    for fold in request.folds:
        within("fold", fold, 0, folds - 1)
    settings = replace(settings, protocol=replace(protocol, folds=folds))
    request = replace(request, settings=settings, folds=request.folds or range(folds))
    split = split_of(settings)
    check_feasible(dataset.catalogue, split)
    method = method_id(identity.method_settings(settings), identity.ablation_record(settings))
    split_id = digest(_split_record(dataset, split))
    keys = (FitKey(split_id, method, *pair) for pair in product(request.runs, request.folds))
    # Building networks takes seconds, which a finished sweep need not spend.
    folder = settings.study_folder
    if not (Study.exists(folder) and all(map(Study(folder).has, keys))):
        check_parts(settings, len(dataset.classes))
        if settings.model.features:
            features_for(settings, dataset)
    return request


def _entered(request: Request) -> list[PlannedFit]:
    settings, overrides = request.settings, request.overrides
    dataset, study = dataset_for(settings), Study.create(settings.study_folder)
    description = _describe(dataset) | {"path": settings.dataset.path, "notes": dataset.notes}
    if isinstance(dataset.source, Files):  # the rules that predict applies to new scans
        description |= {"series": dataset.source.series, "per_scan": dataset.source.slices}
    write_pictures(study.dataset_folder(dataset.id), dataset)
    study.write_audit(dataset.id, audit_for(settings))
    study.add_dataset(dataset.id, settings.dataset.name, description, dataset.catalogue)
    split = study.add_split(_split_record(dataset, split_of(settings)))
    method = study.add_method(
        identity.method_settings(settings),
        identity.ablation_record(settings),
        partial(identity.departures, settings, overrides),
        settings.model.title,
    )
    hardware = _hardware(settings)
    return [
        PlannedFit(
            replace(settings, run=run, fold=fold),
            [*overrides, f"run={run}", f"fold={fold}"],
            study,
            FitKey(split, method, run, fold),
            hardware,
        )
        for run, fold in product(request.runs, request.folds)
    ]


def _hardware(settings: Settings) -> Hardware:
    trainer = settings.trainer
    return choose_hardware(trainer.accelerator, trainer.precision, trainer.threads)


def saved_folds(fit: PlannedFit, dataset: Dataset) -> NDArray[np.int64]:
    deal = partial(assign_folds, dataset.catalogue, split_of(fit.settings), fit.key.run)
    return fit.study.folds(fit.key.split, fit.key.run, deal)


def _describe(dataset: Dataset) -> dict[str, object]:
    catalogue = dataset.catalogue
    known = catalogue[catalogue.patient != ""]
    return {
        "origin": "synthetic" if dataset.synthetic else "real",
        "classes": dataset.classes,
        "positive": dataset.positive,
        "counts": np.bincount(dataset.labels).tolist(),
        "slices": len(catalogue),
        "patients": known.patient.nunique(),
        "mixed_patients": int((known.groupby("patient").label.nunique() > 1).sum()),
        "largest_group": int(catalogue.group.value_counts().max()),
        "without_patient": len(catalogue) - len(known),
        "inferred": int(is_inferred(catalogue).sum()),
        "groups": catalogue.group.nunique(),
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
    if split.kind == "site":
        sites_of_group = dataset.catalogue.groupby("group").site.nunique()
        record |= {
            "sites": held_out_sites(dataset.catalogue),
            "shared": int(sum(sites_of_group > 1)),
        }
    return record
