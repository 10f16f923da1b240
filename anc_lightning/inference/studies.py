"""Choose a method's fits in a study, and describe them as a saved model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.building import NO_WINDOW
from anc_lightning.data.hashes import Hashes
from anc_lightning.data.preprocessing import Crop
from anc_lightning.data.scans import DEFAULT_SLICES
from anc_lightning.evaluation.shortcuts import CONTROLS
from anc_lightning.inference.saved import (
    SYNTHETIC,
    Description,
    Member,
    Patients,
    SavedModel,
    patient_key,
)
from anc_lightning.study.learnt import ESTIMATOR, WEIGHTS
from anc_lightning.study.pictures import hash_thumbnails, read_hashes
from anc_lightning.study.results import read_predictions, read_record
from anc_lightning.study.store import FitKey, Study
from anc_lightning.study.versions import Versions, is_leaky


@dataclass(frozen=True)
class Wanted:
    """Labels, as the report's CSV files have them. One may be left out if there is no choice."""

    method: str | None = None
    dataset: str | None = None
    split: str | None = None
    run: int | None = None  # unset: the first that has weights
    fold: int | None = None  # unset: all of them


def choose_fits(study: Study, wanted: Wanted) -> list[FitKey]:
    fits = [key for s in study.splits for m in study.methods for key in study.fits(s, m)]
    if not fits:
        raise UserError(f"{study.folder} holds no finished fit yet. Run train on it first.")
    labels: dict[str, Callable[[FitKey], object]] = {
        "dataset": lambda key: study.datasets[study.splits[key.split]["dataset"]]["label"],
        "method": lambda key: study.methods[key.method]["label"],
        "split": lambda key: study.splits[key.split]["label"],
        "run": lambda key: key.run,
        "fold": lambda key: key.fold,
    }

    def choices(option: str, keys: list[FitKey]) -> list[object]:
        return list(dict.fromkeys(map(labels[option], keys)))

    narrowed = ""
    for option in labels:
        if (value := vars(wanted)[option]) is not None:
            if value not in (offered := choices(option, fits)):
                raise UserError(
                    f"{study.folder} has no such {option} as {value}{narrowed}. Set --{option} to "
                    f"one of: {first_few(offered, 40)}."
                )
            fits = [key for key in fits if labels[option](key) == value]
            narrowed += f" {'and' if narrowed else 'for'} {option} {value}"
    if not (saved := [key for key in fits if _has_weights(study, key)]):
        raise UserError(
            f"{first_few(choices('method', fits))} in {study.folder} has no saved weights. "
            "Controls keep none, and others by default only run 0's. Train into a new study with "
            "trainer.keep_weights=all."
        )
    versions = Versions(study)  # where the user left a choice, what is out of date gives way
    pairs = {(key.split, key.method) for key in saved}
    stale = {pair for pair in pairs if _why_out_of_date(versions, *pair)}
    saved = [key for key in saved if (key.split, key.method) not in stale] or saved
    several = {o: own for o in ("dataset", "method", "split") if len(own := choices(o, saved)) > 1}
    if several:
        lists = (f"--{option} (one of: {first_few(own, 40)})" for option, own in several.items())
        raise UserError(f"{study.folder} holds several models. Choose with {' and '.join(lists)}.")
    return [key for key in saved if key.run == saved[0].run]


def _why_out_of_date(versions: Versions, split: str, method: str) -> list[str]:
    record, reasons = versions.study.splits[split], []
    if is_leaky(record):
        reasons.append("Out of date: its fits trained on patients that they held out.")
    elif versions.rank(record)[0]:
        reasons += versions.history(record["dataset"])
    if newer := versions.successors(split).get(method):
        reasons.append(f"Out of date: this method was replaced by {newer}.")
    return reasons


def _has_weights(study: Study, key: FitKey) -> bool:
    return any((study.fit_folder(key) / name).exists() for name in (WEIGHTS, ESTIMATOR))


def read_study_model(study: Study, wanted: Wanted) -> SavedModel:
    fits = choose_fits(study, wanted)
    split = study.splits[fits[0].split]
    catalogue, records = study.catalogue(split["dataset"]), {k: read_record(study, k) for k in fits}
    held_out, validated = (read_predictions(study, records, p) for p in ("held_out", "validation"))
    members, trained = [], set[int]()
    for key in fits:
        test, validation = (rows["slice"][rows.fold == key.fold] for rows in (held_out, validated))
        train = catalogue.index.difference([*test, *validation])
        if "left_out" in split:  # the other slices of a held-out or validating patient
            train = train[~catalogue.group[train].isin(catalogue.group[[*test, *validation]])]
        digests = (frozenset(catalogue.digest[rows].tolist()) for rows in (train, validation, test))
        members.append(Member(study.fit_folder(key), key.fold, *digests))
        trained |= set(train)

    kin = catalogue[catalogue.group.isin(catalogue.group[list(trained)])]
    ids = frozenset(map(patient_key, {*kin.patient, *kin.person} - {""}))
    patients = Patients(ids, frozenset(kin.digest.tolist()), (kin.patient != "").all())
    notes = _why_out_of_date(Versions(study), fits[0].split, fits[0].method)
    if wanted.fold is None and len(fits) < split["folds"]:
        notes.append(f"Only {len(fits)} of run {fits[0].run}'s {split['folds']} folds are trained.")
    description = _describe(study, fits[0], records[fits[0]])
    hashes = _hashes(study, split["dataset"], catalogue)
    return SavedModel(study.folder, description, members, patients, notes, hashes)


def _hashes(study: Study, dataset: str, catalogue: pd.DataFrame) -> Hashes | None:
    splits = [key for key, split in study.splits.items() if split["dataset"] == dataset]
    framings = [
        (method["settings"]["size"], Crop(*method["settings"]["crop"]))
        for key, method in study.methods.items()
        if any(study.fits(split, key) for split in splits)
    ]
    folder = study.dataset_folder(dataset)
    return read_hashes(folder) or hash_thumbnails(folder, catalogue, framings)


def _describe(study: Study, key: FitKey, record: dict[str, Any]) -> Description:
    dataset_id, method = study.splits[key.split]["dataset"], study.methods[key.method]
    dataset, settings = study.datasets[dataset_id], method["settings"]
    model, config, audit = settings["model"], record["config"], study.audit(dataset_id)
    shortcuts = [own["text"] for own in audit["warnings"] if own["kind"] in CONTROLS]
    return Description(
        method["label"],
        dataset["classes"],
        dataset["positive"],
        settings["size"],
        settings["crop"],
        dataset.get("series"),
        dataset.get("per_scan", DEFAULT_SLICES),  # the phantom has no rules of its own
        not any(NO_WINDOW in choice["reason"] for choice in audit["choices"]),
        model.get("network", {}) | (method["ablation"] or {}).get("network", {}),
        model.get("features", {}),
        config["model"]["cam_layers"],
        config["gradcam"],
        record.get("own_code", {}),
        [SYNTHETIC] * (dataset["origin"] == "synthetic")
        + [f"In the training data: {text}" for text in shortcuts],
        config["model"].get("findings", {}).get("fingerprint", []),
    )
