"""How much of the inflation from splitting by slice is removed by groups inferred without ids.

usage: python experiments/inferred_groups.py UCSD_FOLDER SARS_COV_2_FOLDER. Prints CSV.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics.cluster import pair_confusion_matrix
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from anc_lightning.data.dataset import Files, Phantom, load_dataset
from anc_lightning.data.folds import Split, assign_folds
from anc_lightning.data.groups import find_groups
from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.data.similarity import signature

FOLDS, SEEDS = 5, 5
MODELS = {
    "nearest_neighbour": KNeighborsClassifier(1),
    "histogram": RandomForestClassifier(200, random_state=0),
}


def load(source: Files | Phantom) -> pd.DataFrame:
    """The catalogue, with each slice's signature and the features of each model."""
    with TemporaryDirectory() as cache:
        dataset = load_dataset(source, 32, Crop(), None, Path(cache))
    rows = [
        (signature(raw), thumbnail.ravel().astype(float), histogram(raw))
        for raw, thumbnail in zip(
            map(dataset.raw, dataset.catalogue.index), dataset.pixels, strict=True
        )
    ]
    return dataset.catalogue.join(pd.DataFrame(rows, columns=["signature", *MODELS]))


def histogram(raw: NDArray[Any]) -> NDArray[np.float64]:
    grey = preprocess(raw, None, Crop(), "a slice")
    return np.bincount(grey.ravel() // 8, minlength=32) / grey.size


def accuracies(table: pd.DataFrame, model: str, groups: Any) -> pd.Series:
    features, labels = np.stack(table[model]), table.label.to_numpy(str)
    scores = []
    for run in range(SEEDS):
        folds = assign_folds(table.assign(group=groups), Split("patient", FOLDS, 0), run)
        predicted = cross_val_predict(MODELS[model], features, labels, cv=PredefinedSplit(folds))
        scores.append(100 * np.mean(predicted == labels))
    return pd.Series(scores)


def measure(name: str, table: pd.DataFrame) -> Iterator[dict[str, object]]:
    hidden = table.assign(patient="", scan="", path=table.index.astype(str))
    inferred = find_groups(hidden, np.stack(table.signature))
    splits = {"slice": np.arange(len(table)), "inferred": inferred}
    facts: dict[str, Any] = {
        "slices": len(table),
        "groups": inferred.max() + 1,
        "largest": np.bincount(inferred).max(),
        "fewest_in_class": table.assign(group=inferred).groupby("label").group.nunique().min(),
    }
    if (table.patient != "").all():
        splits["patient"] = table.group.to_numpy()
        (_, extra), (missed, kept) = pair_confusion_matrix(table.patient, inferred)
        facts["patients"] = table.patient.nunique()
        facts["pair_recall"] = 100 * kept / (kept + missed)
        facts["pair_precision"] = 100 * kept / (kept + extra)
    for model in MODELS:
        row = {"dataset": name, "model": model, **facts}
        for split, groups in splits.items():
            scores = accuracies(table, model, groups)
            row |= {f"by_{split}": scores.mean(), f"by_{split}_sd": scores.std()}
        if "patient" in splits:
            inflation = row["by_slice"] - row["by_patient"]
            row["removed"] = 100 * (row["by_slice"] - row["by_inferred"]) / inflation
        yield row


def main() -> None:
    ucsd = load(Files("ucsd", Path(sys.argv[1])))
    patients = np.random.default_rng(0).permutation(sorted(set(ucsd.patient)))
    development = ucsd.patient.isin(patients[: len(patients) // 2])
    tables = {
        "ucsd": ucsd,
        "ucsd-development-half": ucsd[development].reset_index(drop=True),
        "ucsd-other-half": ucsd[~development].reset_index(drop=True),
        "sars-cov-2": load(Files("folders", Path(sys.argv[2]))),
        "synthetic-phantom": load(Phantom(patients=72, slices=4, seed=0)),
    }
    rows = [row for name, table in tables.items() for row in measure(name, table)]
    print(pd.DataFrame(rows).round(1).convert_dtypes().to_csv(index=False), end="")


if __name__ == "__main__":
    main()
