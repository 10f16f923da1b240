"""A study whose predictions a test makes up, so that it knows the right report and fits nothing."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from anc_lightning.data.decoding import METADATA
from anc_lightning.reporting import findings
from anc_lightning.reporting.build import build_report
from anc_lightning.study.results import write_fit
from anc_lightning.study.store import FitKey, Study

RECORD = {
    "origin": "synthetic",
    "versions": {"python": "3"},
    "hardware": {"accelerator": "cpu", "precision": "32-true"},
}
MODEL = {"features": {"_target_": "made.up"}, "estimator": {"_target_": "made.Up"}}
SETTINGS = {"size": 32, "validation": 0, "crop": [0] * 4, "code": "", "revision": 1}


def _enter_dataset(study, sick, slices, sites):
    patient = np.arange(len(sick)).repeat(slices)
    catalogue = pd.DataFrame(
        dict.fromkeys([*METADATA, "scan"], "")
        | {"label": np.where(sick, "sick", "well")[patient], "site": sites[patient]}
        | {"patient": patient, "path": patient, "group": patient}
        | {"frame": np.arange(len(patient)) % slices, "digest": range(len(patient))}
    )
    description = {
        "origin": "synthetic",
        "path": None,
        "classes": ["sick", "well"],
        "positive": "sick",
        "slices": len(patient),
        "patients": len(sick),
        "largest_group": slices,
        **dict.fromkeys(["inferred", "without_patient", "mixed_patients"], 0),
        "counts": [slices * int(sum(side)) for side in (sick, ~sick)],
    }
    study.add_dataset("data", "made-up", description, catalogue)
    study.write_audit("data", {"warnings": []})


@pytest.fixture
def made_up():
    """`folds` is (run, patient), and each method's p(sick) is (run, patient, slice)."""

    def store(sick, folds, methods, kind="patient", **about_split):
        study, folds = Study.create(Path("study")), np.asarray(folds)
        slices = np.shape(next(iter(methods.values())))[2]
        sites = np.array([f"site {fold}" if kind == "site" else "" for fold in folds[0]])
        _enter_dataset(study, np.asarray(sick, bool), slices, sites)
        split = {"dataset": "data", "kind": kind, "folds": int(folds.max()) + 1, "seed": 0}
        split = study.add_split(split | {"shared": 0} | about_split)
        for name, runs in methods.items():
            method = study.add_method(SETTINGS | {"model": MODEL | {"name": name}}, None, list)
            for run, p in enumerate(np.reshape(runs, (len(runs), -1))):
                for fold in np.unique(folds):
                    rows = np.flatnonzero(folds[run].repeat(slices) == fold)
                    held_out = (rows, np.c_[p[rows], 1 - p[rows]])
                    (folder := study.fit_folder(FitKey(split, method, run, fold))).mkdir(
                        parents=True
                    )
                    write_fit(folder, held_out, (rows[:0], held_out[1][:0]), RECORD)
        report = build_report(study.folder, page=False)
        return SimpleNamespace(
            answer=" ".join(findings.answer(report.sections[0])),
            text=Path("study/report/tables.md").read_text(),
            read=lambda name: pd.read_csv(f"study/report/{name}.csv").set_index("method"),
        )

    return store
