"""The `dataset` keys and their checks. This imports nothing heavy."""

import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from anc_lightning.base.errors import UserError
from anc_lightning.base.files import user_path
from anc_lightning.sweep.checks import one_of, within

MAX_PHANTOM_SLICES = 200_000
PHANTOM_HAS_NO_PATH = "the phantom has no dataset.path. Add dataset=custom or dataset=ucsd."


@dataclass
class ColumnSettings:
    """A table's own headings. One that is unset is looked for under its usual names."""

    path: str | None = None
    label: str | None = None
    patient: str | None = None
    site: str | None = None
    split: str | None = None
    mask: str | None = None


@dataclass
class DatasetSettings:
    name: str
    layout: str
    path: str | None = None
    table: str | None = None
    columns: ColumnSettings = field(default_factory=ColumnSettings)
    patient_pattern: str | None = None  # a regular expression, or "none"
    classes: Any = None  # "OLD=NEW,OLD=NEW", or a mapping in a YAML file
    series: str | None = None
    slices: Any = 16  # of each series or volume, or "all"; of each patient in the phantom
    positive: str | None = None
    crop: Any = 0
    server: str | None = None  # that UCSD is downloaded from
    patients: int = 0  # these two are the phantom's
    seed: int = 0


# The keys of `dataset` that may name files, patients, series or servers: never logged or shared.
PATH_KEYS = {"path", "table", "patient_pattern", "classes", "series", "server"}
# Taken whole from the command line, whatever punctuation they hold.
TEXT_KEYS = {
    *(f"dataset.{key}" for key in ("name", "positive", *PATH_KEYS)),
    *(f"dataset.columns.{column.name}" for column in fields(ColumnSettings)),
}


def class_renames(dataset: DatasetSettings) -> tuple[tuple[str, str], ...]:
    """Each label that `dataset.classes` names, with its class. An empty class drops the label."""
    given = dataset.classes or {}
    if isinstance(given, dict):
        return tuple((str(old), "" if new is None else str(new)) for old, new in given.items())
    pair = r"([^=]+)=([^=,]*)(?:,|$)"
    if not (isinstance(given, str) and re.fullmatch(f"(?:{pair})+", given)):
        raise UserError(f"cannot read dataset.classes={given}. Write it as OLD=NEW,OLD=NEW.")
    return tuple(re.findall(pair, given))


def _check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise UserError(
            f"dataset.patient_pattern is no regular expression ({error}). Write one such as "
            r"'^(\w+)_\d+', with the id in brackets."
        ) from error


def check_dataset(dataset: DatasetSettings, study: Path) -> None:
    one_of("dataset.layout", dataset.layout, ("phantom", "auto", "folders", "ucsd", "sars_cov_2"))
    is_phantom = dataset.layout == "phantom"
    if is_phantom or dataset.slices != "all":
        if type(dataset.slices) is not int:
            or_all = "" if is_phantom else ", or all"
            raise UserError(f"dataset.slices={dataset.slices} must be a whole number{or_all}.")
        within("dataset.slices", dataset.slices, 1, 1000 if is_phantom else None)
    if dataset.layout != "auto" and (dataset.table or dataset.columns != ColumnSettings()):
        raise UserError(
            f"dataset.layout={dataset.layout} reads no table. Leave out dataset.table and "
            "dataset.columns, or use dataset=custom with its own layout."
        )
    class_renames(dataset)
    _check_pattern(dataset.patient_pattern or "")
    if is_phantom:
        if dataset.patient_pattern or dataset.classes:
            raise UserError(
                "the phantom has its own patients and classes. Leave out dataset.patient_pattern "
                "and dataset.classes, or add dataset=custom."
            )
        if dataset.path:
            raise UserError(PHANTOM_HAS_NO_PATH)
        within("dataset.patients", dataset.patients, 2, MAX_PHANTOM_SLICES // dataset.slices)
        within("dataset.seed", dataset.seed, 0)
    elif dataset.path:
        if study.resolve().is_relative_to(user_path(dataset.path).resolve()):
            raise UserError(
                f"the study {study} would lie inside dataset.path {dataset.path}, and its "
                "pictures be read as slices. Set study=FOLDER to a folder outside it."
            )
    # An empty path is more likely a script's unset variable than a wish to download.
    elif not (dataset.layout == "ucsd" and dataset.server and dataset.path is None):
        what = {
            "sars_cov_2": "the zip of Kaggle's plameneduardo/sarscov2-ctscan-dataset, or its folder"
        }.get(dataset.layout, "a folder, a zip or a table")
        raise UserError(f"the dataset {dataset.name} needs {what}. Add dataset.path=PATH.")
