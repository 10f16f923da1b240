"""How well a fit's heatmaps found the lesions of its held-out slices."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.evaluation.localisation import EXPLAINERS, MEASURES
from anc_lightning.study.store import reading

COLUMNS = [f"{explainer}_{measure}" for explainer in EXPLAINERS for measure in MEASURES]
_FILE = "explanations.csv"


def scores_table(scores: dict[int, NDArray[np.float64]]) -> pd.DataFrame:
    """A row for each slice."""
    return pd.DataFrame(np.reshape([*scores.values()], (-1, len(COLUMNS))), list(scores), COLUMNS)


def write_explanations(fit: Path, scores: pd.DataFrame, method: str, origin: str) -> None:
    scores.assign(origin=origin, method=method).to_csv(fit / _FILE, index_label="slice")


def read_explanations(fit: Path) -> pd.DataFrame | None:
    """Indexed by slice. A fit whose held-out slices have no lesion masks has none."""
    if not (fit / _FILE).exists():
        return None
    with reading(fit / _FILE, "Delete it.") as file:
        table = pd.read_csv(file, index_col="slice")[[*COLUMNS, "method"]]
        if table.isna().any(axis=None):
            raise ValueError("it is cut short")
    return table
