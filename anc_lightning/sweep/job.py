"""One job is one fit: train it, log it, and store it in its study."""

import platform
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from safetensors.torch import save_file

from anc_lightning.base.errors import UserError
from anc_lightning.data.folds import kept_together, partition, permute_labels
from anc_lightning.evaluation.scores import Predictions
from anc_lightning.study.results import write_fit
from anc_lightning.sweep import parts
from anc_lightning.sweep.datasets import dataset_for
from anc_lightning.sweep.plan import PlannedFit, saved_folds
from anc_lightning.training.callbacks import LimitHeap, ReportProgress, SaveForResuming
from anc_lightning.training.curves import Curves
from anc_lightning.training.datamodule import Slices
from anc_lightning.training.fit import Recipe, train_network
from anc_lightning.training.heatmaps import LogHeatmaps
from anc_lightning.training.tracking import RunDescription, Tracker, tracking
from anc_lightning.training.tuning import tune_process

_LIBRARIES = "anc-lightning torch pytorch-lightning kornia albumentations numpy pillow scikit-learn"


class Job:
    """Making one checks that its fold keeps every patient on one side."""

    def __init__(self, fit: PlannedFit) -> None:
        self.fit, self.settings = fit, fit.settings
        self.dataset = dataset_for(fit.settings)
        key, protocol = fit.key, fit.settings.protocol
        if self.dataset.id != fit.split["dataset"]:
            raise UserError(f"{fit.settings.dataset.path} changed during the sweep. Run it again.")
        # The method is left out, so that all methods share validation patients, order and views.
        entropy = np.random.SeedSequence([fit.settings.seed, key.run], spawn_key=[key.fold])
        self.seed = int(entropy.generate_state(1)[0])
        held_out = saved_folds(fit, self.dataset) == key.fold
        self.rows = partition(
            self.dataset.catalogue, protocol.split, held_out, protocol.validation, self.seed
        )
        self.origin = "synthetic" if self.dataset.synthetic else "real"
        self.title = f"{fit.name} (synthetic)" if self.dataset.synthetic else fit.name

    def run(self, report_progress: Callable[[float], None]) -> None:
        """Does nothing if the study has the fit by the time this process gets its turn."""
        tune_process(self.fit.hardware)
        with self.fit.study.writing(self.fit.key) as paths:
            if paths is None:
                return
            folder, scratch = paths
            with tracking(self._describe_run(), scratch / "wandb-id") as tracker:
                self._run(folder, scratch / "resume.ckpt", tracker, ReportProgress(report_progress))

    def _run(self, folder: Path, checkpoint: Path, tracker: Tracker, progress: pl.Callback) -> None:
        settings, dataset, protocol = self.settings, self.dataset, self.settings.protocol
        started = time.perf_counter()
        pl.seed_everything(self.seed, verbose=False)
        network = parts.make_network(settings, len(dataset.classes))
        optimizer, augmentation = (
            parts.optimizer_factory(settings),
            parts.make_augmentation(settings),
        )
        recipe = Recipe(optimizer, augmentation, protocol.epochs, protocol.batch_size, self.seed)

        curves = Curves(tracker.log)
        callbacks = [progress, curves, LimitHeap()]
        heatmaps = None
        if gradcam := parts.gradcam_for(settings, network):
            heatmaps = LogHeatmaps(gradcam, dataset, self.rows, folder, tracker, self.title)
            callbacks.append(heatmaps)
        callbacks.append(SaveForResuming(checkpoint, settings.trainer.checkpoint_seconds))
        train, validation, test = self._slices()
        module = train_network(
            network, train, validation, recipe, self.fit.hardware, callbacks, checkpoint
        )

        probabilities = module.probabilities(test.pixels, protocol.batch_size).numpy()
        if heatmaps:
            heatmaps.log_held_out(module, probabilities)
        predictions = Predictions(test.labels.numpy(), probabilities, dataset.positive_index)
        tracker.log_held_out(predictions, dataset.classes, self.title)
        write_fit(
            folder, self.rows.test, probabilities, self._record(time.perf_counter() - started)
        )
        pd.DataFrame(curves.rows).assign(origin=self.origin).to_csv(
            folder / "curves.csv", index=False
        )
        self._store_weights(network, folder)

    def _slices(self) -> list[Slices]:
        """The training, validation and held-out slices."""
        labels, train = self.dataset.labels.copy(), self.rows.train
        if self.settings.ablation.permute_labels:
            units = kept_together(self.dataset.catalogue, self.settings.protocol.split)
            labels[train] = permute_labels(labels[train], units[train], self.seed)
        return [
            Slices(
                torch.from_numpy(self.dataset.pixels[rows, None]), torch.from_numpy(labels[rows])
            )
            for rows in (train, self.rows.validation, self.rows.test)
        ]

    def _record(self, seconds: float) -> dict[str, object]:
        return {
            "origin": self.origin,
            "config": self.settings.without_paths(),
            "seed": self.seed,
            "hardware": vars(self.fit.hardware),
            "versions": _versions(),
            "seconds": seconds,
            "trained_on": len(self.rows.train),
            "validation_slices": self.rows.validation.tolist(),
        }

    def _store_weights(self, network: torch.nn.Module, folder: Path) -> None:
        keep = self.settings.trainer.keep_weights
        if keep == "all" or (keep == "first_run" and self.fit.key.run == 0):
            # Copies, since safetensors refuses channels-last tensors and shared ones.
            weights = {
                name: value.cpu().clone(memory_format=torch.contiguous_format)
                for name, value in network.state_dict().items()
            }
            save_file(weights, folder / "weights.safetensors", {"origin": self.origin})

    def _describe_run(self) -> RunDescription:
        study = self.fit.study
        method = self.fit.method["label"]
        extras = {"method": method, "origin": self.origin, "hardware": vars(self.fit.hardware)}
        return RunDescription(
            **vars(self.settings.logger),
            folder=study.folder,
            group=study.folder.resolve().name[:128],  # W&B limits these lengths
            job_type=method[:64],
            name=self.title[:128],
            tags=[self.origin],
            config=self.settings.without_paths() | extras,
        )


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES.split()}
    return {"python": platform.python_version()} | libraries
