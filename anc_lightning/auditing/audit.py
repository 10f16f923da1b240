"""Gather what audit.json holds. docs/audit.md describes it."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from anc_lightning.auditing.cohort import cohort
from anc_lightning.auditing.shortcuts import run_controls
from anc_lightning.data.blanks import find_blank
from anc_lightning.data.dataset import Dataset
from anc_lightning.data.duplicates import find_duplicates
from anc_lightning.data.groups import is_inferred
from anc_lightning.evaluation.shortcuts import CONTROLS, shortcut_warning

Findings = dict[str, Any]

# What each list of the findings is called in a warning, and what to do about it.
_FAULTS = {
    "duplicates_across_classes": (
        "Copies of one picture under different labels (sets: {}). One label of each is wrong."
    ),
    "duplicates_across_split": (
        "Copies of one picture in different parts of the given split (sets: {})."
    ),
    "patients_across_split": (
        "Patients in different parts of the given split: {}. A fit uses each in only one."
    ),
    "duplicates": (
        "Copies of one picture (sets: {}). Folds by patient keep each together, but it counts "
        "more than once."
    ),
    "patients_under_two_labels": (
        "Patient ids in more than one class: {}. Each counts as one person."
    ),
    "blank": "Blank slices: {}. They are trained on and scored like any other.",
}


def audit(dataset: Dataset) -> Findings:
    catalogue = dataset.catalogue
    names = slice_names(catalogue)
    copies = find_duplicates(catalogue, dataset.signatures, dataset.augmented)
    blank = find_blank(dataset.signatures).tolist()
    controls = run_controls(dataset)

    def named(sets: Sequence[Sequence[int]]) -> list[list[str]]:
        return sorted(sorted(names[row] for row in rows) for rows in sets)

    def spanning(column: str) -> list[list[int]]:
        values = catalogue[column].to_numpy()
        return [rows for rows in copies if len(set(values[rows]) - {""}) > 1]

    def patients_spanning(column: str) -> list[str]:
        known = catalogue[(catalogue.patient != "") & (catalogue[column] != "")]
        counts = known.groupby("patient")[column].nunique()
        return counts.index[counts > 1].tolist()

    findings = {
        "origin": "synthetic" if dataset.synthetic else "real",
        "classes": dataset.classes,
        "slices": len(catalogue),
        "patients": len(set(catalogue.patient) - {""}),
        "groups": catalogue.group.nunique(),
        "slices_in_inferred_groups": int(is_inferred(catalogue).sum()),
        "cohort": cohort(dataset),
        "duplicates": named(copies),
        "duplicates_across_classes": named(spanning("label")),
        "duplicates_across_split": named(spanning("part")),
        "blank": sorted(names[row] for row in blank),
        "patients_under_two_labels": patients_spanning("label"),
        "patients_across_split": patients_spanning("part"),
        "controls": {name: score["balanced_accuracy"] for name, score in controls.items()},
        "control_details": controls,
        "notes": dataset.notes,
        "choices": dataset.choices.to_dict("records"),
    }
    return {
        "warnings": [{"kind": kind, "text": text} for kind, text in _warnings(findings)]
    } | findings


def slice_names(catalogue: pd.DataFrame) -> list[str]:
    """A slice's path, and its frame after a # where the file gives several."""
    framed = catalogue.path + "#" + catalogue.frame.astype(str)
    return framed.where(catalogue.path.duplicated(keep=False), catalogue.path).tolist()


def _warnings(findings: Findings) -> Iterator[tuple[str, str]]:
    """They name no file or patient, since they go wherever a report goes."""
    for name, score in findings["control_details"].items():
        figures = (score["accuracy"], score["balanced_accuracy"], (score["low"], score["high"]))
        text = shortcut_warning(CONTROLS[name], *figures, len(findings["classes"]))
        fields = score.get("fields", {})
        telling = ", ".join(sorted(fields, key=fields.get, reverse=True))
        if text or fields:
            alone = f" Each of these alone goes with the label: {telling}." if fields else ""
            yield name, (text or "Shortcut in the file metadata.") + alone
    if not findings["controls"]:
        yield "untested", "No control could be run: a class has only one patient or group."
    for kind, text in _FAULTS.items():
        if findings[kind]:
            yield kind, text.format(len(findings[kind]))
