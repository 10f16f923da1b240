"""Run a saved model's estimators on the features of new slices."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.data.decoding import METADATA
from anc_lightning.inference.saved import SavedModel
from anc_lightning.models.building import build
from anc_lightning.study.learnt import read_estimator
from anc_lightning.training.estimator import predict


class Estimators:
    def __init__(self, saved: SavedModel, trust: bool) -> None:
        self.features = build(saved.description.features | {"_partial_": True})
        self.members = [read_estimator(member.folder, trust) for member in saved.members]

    def probabilities(
        self, pixels: NDArray[np.uint8], facts: Sequence[Mapping[str, object]]
    ) -> NDArray[np.float64]:
        """A feature function gets as much of a dataset as new slices have."""
        catalogue = pd.DataFrame(facts or [{}] * len(pixels), columns=METADATA, dtype=str).fillna(
            ""
        )
        batch = SimpleNamespace(pixels=pixels, catalogue=catalogue)
        features = np.asarray(self.features(batch), np.float64)
        return np.mean([predict(fitted, features) for fitted in self.members], axis=0)
