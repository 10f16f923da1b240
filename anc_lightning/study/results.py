"""A fit's held-out probabilities, on disk and pooled over a method's runs and folds."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.files import write_json
from anc_lightning.study.labels import Record
from anc_lightning.study.store import FitKey, Study, reading

_REFIT = "Delete that folder and run train again."


def write_fit(
    folder: Path, slices: NDArray[np.intp], probabilities: NDArray[np.floating], record: Record
) -> None:
    table = pd.DataFrame(probabilities.astype(np.float64), index=slices).add_prefix("p")
    table.assign(origin=record["origin"]).to_csv(folder / "predictions.csv", index_label="slice")
    write_json(folder / "fit.json", record | {"held_out": len(slices)})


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
    on_first_dataset: bool

    @property
    def probability_columns(self) -> list[str]:
        return [f"p{number}" for number in range(len(self.dataset["classes"]))]

    def missing_folds(self) -> dict[int, list[int]]:
        """For each run that was begun, the folds that it still lacks."""
        done = self.predictions.groupby("run").fold.unique().to_dict()
        return {run: sorted(set(range(self.split["folds"])) - set(done[run])) for run in done}


def read_results(study: Study) -> Iterator[Results]:
    """The results of every (split, method), in the order first stored."""
    for split_id, split in study.splits.items():
        dataset, catalogue = study.datasets[split["dataset"]], study.catalogue(split["dataset"])
        is_first = split["dataset"] == next(iter(study.datasets))
        for method_id, method in study.methods.items():
            if fits := study.fits(split_id, method_id):
                predictions = pd.concat([_read_fit(study, key) for key in fits], ignore_index=True)
                yield Results(
                    split_id, method_id, dataset, split, method, catalogue, predictions, is_first
                )


def read_record(study: Study, key: FitKey) -> Record:
    with reading(study.fit_folder(key), _REFIT) as folder:
        return json.loads((folder / "fit.json").read_bytes())


def _read_fit(study: Study, key: FitKey) -> pd.DataFrame:
    expected = read_record(study, key)["held_out"]
    with reading(study.fit_folder(key), _REFIT) as folder:
        table = pd.read_csv(folder / "predictions.csv").drop(columns="origin")
        totals = table.drop(columns="slice").to_numpy(np.float64).sum(1)
        if len(table) != expected or not np.allclose(totals, 1, atol=1e-4):
            raise ValueError("its predictions are incomplete")
    return table.assign(run=key.run, fold=key.fold)
