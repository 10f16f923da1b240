"""Run a saved model's estimators on the features of new slices."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.inference.saved import SavedModel
from anc_lightning.models.building import build
from anc_lightning.study.learnt import read_estimator
from anc_lightning.training.estimator import predict
from anc_lightning.training.fingerprint import are_alike, features_of, fingerprint


class Estimators:
    def __init__(self, saved: SavedModel, trust: bool, edited: bool) -> None:
        own = saved.description
        self.features = build(own.features | {"_partial_": True})
        now = fingerprint(self.features, own.size) if own.fingerprint and not edited else []
        if now and not are_alike(own.fingerprint, now):
            raise UserError(
                f"the features of {own.method} are not what they were in training, so a file that "
                "they read has changed. Restore it, or train again. If the change is meant, add "
                "--edited (in Python, edited=True)."
            )
        self.members = [read_estimator(member.folder, trust) for member in saved.members]

    def probabilities(
        self, pixels: NDArray[np.uint8], facts: Sequence[Mapping[str, object]]
    ) -> NDArray[np.float64]:
        features = features_of(self.features, pixels, facts)
        return np.mean([predict(fitted, features) for fitted in self.members], axis=0)
