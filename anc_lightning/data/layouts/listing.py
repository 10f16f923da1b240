"""What the user asks for, and what every layout answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from anc_lightning.data.scans import DEFAULT_SLICES
from anc_lightning.data.spelling import fold
from anc_lightning.data.tables import Table

PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
NO_PATTERN = "none"  # as dataset.patient_pattern: no id is guessed either


@dataclass(frozen=True)
class Files:
    """Scans on disk. `layout` is auto, folders, ucsd or sars_cov_2."""

    layout: str
    root: Path  # a folder, a zip or a table
    table: Path | None = None
    columns: tuple[tuple[str, str], ...] = ()  # a role, and the table's heading for it
    series: str | None = None
    slices: int | None = DEFAULT_SLICES  # of each series or volume; None for all
    patient_pattern: str | None = None  # finds the patient in a file's name or path
    classes: tuple[tuple[str, str], ...] = ()  # a label, and the class that it stands for


class Entry(NamedTuple):
    """One file. A field is empty where the layout does not tell."""

    path: str
    label: str = ""
    patient: str = ""  # as a table states it, which nothing overrides
    folder: str = ""  # the name of the patient's folder, which PatientID overrides
    part: str = ""
    site: str = ""
    mask: str = ""
    unit: str = ""  # shared by files that stay in one fold, whatever ids they carry
    person: str = ""  # what else shows two patients to be one
    left_out: str = ""  # the reason

    def agrees_with(self, other: "Entry") -> bool:
        return list(map(fold, self)) == list(map(fold, other))


@dataclass
class Listing:
    base: Path  # what the paths are relative to
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)
    sheet: Table | None = None  # still to be joined, which may need the files' PatientIDs
    named: list[Path] = field(default_factory=list)  # by a table or the user, wherever they lie
    may_be_one_patient: bool = False  # a training set cannot be, so its one PatientID is no id
    patient_pattern: str | None = None
    classes: tuple[tuple[str, str], ...] = ()
    guesses_ids: bool = False  # for folds, which new scans do not have
    possible_ids: dict[str, dict[str, str]] = field(default_factory=dict)  # by heading, then path
