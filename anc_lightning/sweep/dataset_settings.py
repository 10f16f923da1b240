"""The `dataset` keys and their checks. This imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anc_lightning.base.errors import UserError
from anc_lightning.base.files import user_path
from anc_lightning.sweep.checks import one_of, within

MAX_PHANTOM_SLICES = 200_000
# Taken whole from the command line, whatever punctuation they hold.
TEXT_KEYS = {"dataset.name", "dataset.path", "dataset.positive"}
# The keys of `dataset` that name files, and so are never logged or shared.
PATH_KEYS = {"path"}


@dataclass
class DatasetSettings:
    name: str
    layout: str
    path: str | None = None
    positive: str | None = None
    crop: Any = 0
    patients: int = 0  # these three are the phantom's
    slices: int = 0
    seed: int = 0


def check_dataset(dataset: DatasetSettings, study: Path) -> None:
    one_of("dataset.layout", dataset.layout, ("phantom", "folders", "ucsd"))
    if dataset.layout == "phantom":
        if dataset.path:
            raise UserError("the phantom has no dataset.path. Add dataset=custom or dataset=ucsd.")
        within("dataset.slices", dataset.slices, 1, 1000)
        within("dataset.patients", dataset.patients, 2, MAX_PHANTOM_SLICES // dataset.slices)
        within("dataset.seed", dataset.seed, 0)
    elif not dataset.path:
        raise UserError(f"the dataset {dataset.name} needs its folder. Add dataset.path=FOLDER.")
    elif study.resolve().is_relative_to(user_path(dataset.path).resolve()):
        raise UserError(
            f"the study {study} would lie inside dataset.path {dataset.path}, and its "
            "pictures be read as slices. Set study=FOLDER to a folder outside it."
        )
