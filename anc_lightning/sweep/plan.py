"""Check each setting, enter it in its study, and list its fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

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
    count_left_out,
    fold_count,
    held_out_sites,
)
from anc_lightning.study.labels import Record
from anc_lightning.study.pictures import write_pictures
from anc_lightning.study.store import FitKey, Study, method_id
from anc_lightning.sweep import identity
from anc_lightning.sweep.checks import within
from anc_lightning.sweep.datasets import audit_for, dataset_for
from anc_lightning.sweep.examination import examine
from anc_lightning.sweep.features import features_for
from anc_lightning.sweep.parts import check_parts
from anc_lightning.sweep.settings import Settings
from anc_lightning.training.tuning import Hardware, choose_hardware


@dataclass(frozen=True)
class PlannedFit:
    settings: Settings  # with its run and fold
    study: Study
    key: FitKey

    @property
    def hardware(self) -> Hardware:
        """That of the machine that asks, which on a cluster is not the one that planned."""
        return _hardware(self.settings)

    @property
    def kind(self) -> tuple[Path, str, str]:
        """Fits of one kind differ only in their run and fold."""
        return self.study.folder, self.key.split, self.key.method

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
    def keeps_weights(self) -> bool:
        keep = self.settings.trainer.keep_weights
        return keep == "all" or (keep == "first_run" and self.key.run == 0)


def by_study(fits: Sequence[PlannedFit]) -> list[list[PlannedFit]]:
    folders = dict.fromkeys(fit.study.folder for fit in fits)
    return [[fit for fit in fits if fit.study.folder == folder] for folder in folders]


def split_of(settings: Settings) -> Split:
    return Split(settings.protocol.split, settings.protocol.folds, settings.seed)


@dataclass(frozen=True)
class Request:
    """A setting and the fits that are wanted of it. No `folds` means all of them."""

    settings: Settings
    overrides: list[str]
    runs: Sequence[int]
    folds: Sequence[int]


class _Checked(NamedTuple):
    request: Request  # with the folds that its dataset gives
    split: Record
    method: Record


def plan_fits(requests: Sequence[Request], runs_here: bool = True) -> list[PlannedFit]:
    """Check every setting against its data, and only then enter any of them in its study."""
    with Console().status("Reading the slices and checking the models"):  # in a terminal only
        checked = [_checked(request, runs_here) for request in requests]
        fits: list[PlannedFit] = []
        studies: dict[str, Study] = {}
        for item in checked:
            settings = item.request.settings
            data = repr([settings.study, settings.dataset, settings.protocol.size])
            if data not in studies:
                studies[data] = _enter_dataset(settings)
            fits += _enter_fits(studies[data], item)
        return fits


def _checked(request: Request, runs_here: bool) -> _Checked:
    settings, protocol = request.settings, request.settings.protocol
    if not settings.model.family and any(o.startswith("model.name=") for o in request.overrides):
        raise UserError("model.name picks one of timm's models. Add model=timm, or use model=NAME.")
    if runs_here:
        _hardware(settings)
    dataset = dataset_for(settings)
    folds = fold_count(dataset.catalogue, protocol.split, protocol.folds)
    for fold in request.folds:
        within("fold", fold, 0, folds - 1)
    settings = replace(settings, protocol=replace(protocol, folds=folds))
    check_feasible(dataset.catalogue, split_of(settings))
    settings = examine(settings, dataset)
    request = replace(request, settings=settings, folds=request.folds or range(folds))
    split, method = _split_record(dataset, split_of(settings)), identity.method_settings(settings)
    ids = digest(split), method_id(method, identity.ablation_record(settings))
    keys = (FitKey(*ids, *pair) for pair in product(request.runs, request.folds))
    # Building networks takes seconds, which a finished sweep need not spend.
    folder = settings.study_folder
    if not (Study.exists(folder) and all(map(Study(folder).has, keys))):
        check_parts(settings, len(dataset.classes))
        if settings.model.features:
            features_for(settings, dataset)
    return _Checked(request, split, method)


def _enter_dataset(settings: Settings) -> Study:
    dataset, findings = dataset_for(settings), audit_for(settings)
    study = Study.create(settings.study_folder)
    write_pictures(study.dataset_folder(dataset.id), dataset)
    study.write_audit(dataset.id, findings)
    description = _describe(dataset, findings) | {"path": settings.dataset.path}
    study.add_dataset(dataset.id, settings.dataset.name, description, dataset.catalogue)
    return study


def _enter_fits(study: Study, checked: _Checked) -> list[PlannedFit]:
    request, settings = checked.request, checked.request.settings
    split = study.add_split(checked.split)
    method = study.add_method(
        checked.method,
        identity.ablation_record(settings),
        partial(identity.departures, settings, request.overrides),
        settings.model.title,
    )
    return [
        PlannedFit(replace(settings, run=run, fold=fold), study, FitKey(split, method, run, fold))
        for run, fold in product(request.runs, request.folds)
    ]


def _hardware(settings: Settings) -> Hardware:
    trainer = settings.trainer
    if not settings.model.network:  # an estimator has no use for a GPU, sound or not
        precision = "auto" if trainer.precision == "16-mixed" else trainer.precision
        return choose_hardware("cpu", precision, trainer.threads)
    return choose_hardware(trainer.accelerator, trainer.precision, trainer.threads)


def saved_folds(fit: PlannedFit, dataset: Dataset) -> NDArray[np.int64]:
    deal = partial(assign_folds, dataset.catalogue, split_of(fit.settings), fit.key.run)
    return fit.study.folds(fit.key.split, fit.key.run, deal)


def _describe(dataset: Dataset, findings: Record) -> Record:
    """A dataset's record in its study. What the audit has counted is not counted again."""
    record = {key: findings[key] for key in ("origin", "classes", "slices", "patients", "groups")}
    record |= {
        "mixed_patients": len(findings["patients_under_two_labels"]),
        "inferred": findings["slices_in_inferred_groups"],
        "positive": dataset.positive,
        "counts": np.bincount(dataset.labels).tolist(),
        "largest_group": int(dataset.catalogue.group.value_counts().max()),
        "without_patient": int((dataset.catalogue.patient == "").sum()),
        "notes": dataset.notes,
    }
    if isinstance(dataset.source, Files):  # the rules that predict applies to new scans
        record |= {"series": dataset.source.series, "per_scan": dataset.source.slices}
    return record


def _split_record(dataset: Dataset, split: Split) -> dict[str, object]:
    record = {"dataset": dataset.id, **vars(split)}
    catalogue = dataset.catalogue
    if split.kind == "official":
        record |= {"parts": digest(catalogue.part.tolist())}
    elif split.kind == "site":
        record |= {"sites": held_out_sites(catalogue)}
    else:
        return record
    shared, left_out = count_left_out(catalogue, split)
    # Only a split that leaves some out gets another id than the fits that once trained on them.
    return record | {"shared": shared} | ({"left_out": left_out} if shared else {})
