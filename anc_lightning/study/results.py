"""A fit's probabilities, on disk and pooled over a method's runs and folds."""

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.files import write_json
from anc_lightning.study.labels import Record
from anc_lightning.study.store import FitKey, Study, reading

_REFIT = "Delete that folder and run train again."
_FILES = {"held_out": "predictions.csv", "validation": "validation.csv"}

Predicted = tuple[NDArray[np.intp], NDArray[np.float64]]  # slices, and their probabilities


def write_fit(folder: Path, held_out: Predicted, validation: Predicted, record: Record) -> None:
    for (part, name), (slices, values) in zip(_FILES.items(), (held_out, validation), strict=True):
        table = pd.DataFrame(values, index=slices).add_prefix("p")
        table.assign(origin=record["origin"]).to_csv(folder / name, index_label="slice")
        record = record | {part: len(slices)}
    write_json(folder / "fit.json", record)


@dataclass(frozen=True, eq=False)
class Results:
    """All the stored fits of one method on one split.

    `predictions` has run, fold, slice (a row of `catalogue`) and p0, p1... for the classes.
    """

    split_id: str
    method_id: str
    dataset: Record
    split: Record
    method: Record
    catalogue: pd.DataFrame
    predictions: pd.DataFrame
    records: dict[FitKey, Record]

    @property
    def probability_columns(self) -> list[str]:
        return [f"p{number}" for number in range(len(self.dataset["classes"]))]

    def missing_folds(self) -> dict[int, list[int]]:
        """For each run that was begun, the folds that it still lacks."""
        begun = {key.run: set(range(self.split["folds"])) for key in self.records}
        for key in self.records:
            begun[key.run].discard(key.fold)
        return {run: sorted(folds) for run, folds in begun.items()}

    @property
    def complete_runs(self) -> list[int]:
        return [run for run, missing in self.missing_folds().items() if not missing]


def read_results(study: Study) -> Iterator[Results]:
    """The results of every (split, method), in the order first stored."""
    for split_id, split in study.splits.items():
        dataset, catalogue = study.datasets[split["dataset"]], study.catalogue(split["dataset"])
        for method_id, method in study.methods.items():
            if records := {key: read_record(study, key) for key in study.fits(split_id, method_id)}:
                predictions = read_predictions(study, records, "held_out")
                yield Results(
                    split_id, method_id, dataset, split, method, catalogue, predictions, records
                )


def read_record(study: Study, key: FitKey) -> Record:
    with reading(study.fit_folder(key), _REFIT) as folder:
        return json.loads((folder / "fit.json").read_bytes())


def read_predictions(study: Study, records: dict[FitKey, Record], part: str) -> pd.DataFrame:
    """Those of the `held_out` slices, or of the `validation` ones."""
    blocks = []
    for key, record in records.items():
        count = len(study.datasets[study.splits[key.split]["dataset"]]["classes"])
        with reading(study.fit_folder(key), _REFIT) as folder:
            # Several times quicker than pandas on small files, of which there may be thousands.
            with warnings.catch_warnings(action="ignore"):  # of a fit with no validation slices
                file, columns = folder / _FILES[part], range(1 + count)
                rows = np.loadtxt(file, delimiter=",", skiprows=1, usecols=columns, ndmin=2)
            if len(rows) != record[part] or not np.allclose(rows[:, 1:].sum(1), 1, atol=1e-4):
                raise ValueError("its predictions are incomplete")
        blocks.append(np.column_stack([np.tile([key.run, key.fold], (len(rows), 1)), rows]))
    numbers = ["run", "fold", "slice"]
    table = pd.DataFrame(np.vstack(blocks), columns=[*numbers, *(f"p{k}" for k in range(count))])
    return table.astype(dict.fromkeys(numbers, np.int64))


def read_curves(study: Study, fits: Sequence[FitKey]) -> list[pd.DataFrame]:
    """A table for each of these fits of a network, with a row per epoch."""
    tables = []
    for key in fits:
        with reading(study.fit_folder(key), _REFIT) as folder:
            tables.append(pd.read_csv(folder / "curves.csv").set_index("epoch"))
    return tables
