"""One fit's share of its dataset, which is the same whatever kind of method it has."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError
from anc_lightning.data.folds import kept_together, partition, permute_labels
from anc_lightning.sweep.datasets import dataset_for
from anc_lightning.sweep.plan import PlannedFit, saved_folds
from anc_lightning.training.tracking import Tracker

# For the validation slices, then for the held-out ones.
Probabilities = tuple[NDArray[np.float64], NDArray[np.float64]]


class Fold:
    """Making one checks that it keeps every patient on one side."""

    def __init__(self, fit: PlannedFit) -> None:
        self.fit, self.settings = fit, fit.settings
        self.dataset = dataset_for(fit.settings)
        key, protocol, catalogue = fit.key, fit.settings.protocol, self.dataset.catalogue
        if self.dataset.id != fit.split["dataset"]:
            raise UserError(
                f"the dataset {fit.dataset['label']} changed during the sweep. Run it again."
            )
        # The method is left out, so that all methods share validation patients, order and views.
        entropy = np.random.SeedSequence([fit.settings.seed, key.run], spawn_key=[key.fold])
        self.seed = int(entropy.generate_state(1)[0])
        held_out = saved_folds(fit, self.dataset) == key.fold
        self.rows = partition(catalogue, protocol.split, held_out, protocol.validation, self.seed)
        self.title = f"{fit.name} (synthetic)" if self.dataset.synthetic else fit.name

        self.units = kept_together(catalogue, protocol.split)
        self.labels, train = self.dataset.labels.copy(), self.rows.train
        if fit.settings.ablation.permute_labels:
            self.labels[train] = permute_labels(self.labels[train], self.units[train], self.seed)


@dataclass(frozen=True)
class Outputs:
    """Where a fit's files, logs and progress go."""

    folder: Path
    checkpoint: Path
    tracker: Tracker
    report_progress: Callable[[float], None]
