"""What a saved model is: a description, and members whose probabilities are averaged."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anc_lightning.data.hashes import Hashes
from anc_lightning.data.patients import ISSUED_BY
from anc_lightning.data.spelling import fold

SYNTHETIC = "The training slices are synthetic. The model knows nothing of patients."


@dataclass(frozen=True)
class Description:
    """All that is needed to prepare a slice and build a member. An export stores it as JSON."""

    method: str
    classes: list[str]
    positive: str | None
    size: int
    crop: list[int]
    series: str | None
    per_scan: int | None  # slices taken from a series or volume; None for all
    only_ct: bool  # whether all series and volumes in training were in Hounsfield units
    network: dict[str, Any]  # one of these two is empty
    features: dict[str, Any]
    cam_layers: list[str]
    gradcam: dict[str, Any]
    own_code: dict[str, str]  # the digest of each of the user's modules, as it was in training
    cautions: list[str]  # about the training data
    fingerprint: list[float] = field(default_factory=list)  # of a user's features, in training

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)


@dataclass(frozen=True)
class Member:
    """One fit. Slices are known by the digests of their pixels."""

    folder: Path
    fold: int
    trained_on: frozenset[str]
    validated_on: frozenset[str]
    held_out: frozenset[str]


@dataclass(frozen=True)
class Patients:
    """Those that any member was trained on. Only a study knows them."""

    ids: frozenset[str]  # as `patient_key` gives them
    slices: frozenset[str]  # all that the study has of them, trained on or not
    are_all_known: bool


def patient_key(name: str) -> str:
    """A spreadsheet saves patient 007 as 7, and one hospital's 7 @ bern is read alone as 7."""
    return fold(name.partition(ISSUED_BY)[0]).lstrip("0") or name[:1]


@dataclass(frozen=True)
class SavedModel:
    source: Path
    description: Description
    members: list[Member]
    patients: Patients | None
    notes: list[str]
    hashes: Hashes | None  # of all the slices of its dataset
