"""The Captum callback: overlays of fixed slices during a fit, and of held-out ones after it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import NDArray

from anc_lightning.data.dataset import Dataset
from anc_lightning.data.folds import Partition, Rows
from anc_lightning.explain.gradcam import GradCam
from anc_lightning.explain.overlays import draw_sheet
from anc_lightning.study.pictures import Heatmaps
from anc_lightning.training.module import SliceClassifier
from anc_lightning.training.tracking import Tracker

_SNAPSHOTS = 4  # of the fixed slices, spread over the epochs
_FIXED, _HELD_OUT = 4, 6  # slices on a sheet


@dataclass(eq=False)
class LogHeatmaps(pl.Callback):
    """Saves each sheet in the fit's `folder` and logs it. A slice is named by its row alone."""

    gradcam: GradCam
    dataset: Dataset
    parts: Partition
    folder: Path
    tracker: Tracker
    name: str
    epoch: int = 0

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, SliceClassifier)
        self.epoch = epoch = trainer.current_epoch + 1
        epochs = trainer.max_epochs or 1
        if epoch * _SNAPSHOTS // epochs > (epoch - 1) * _SNAPSHOTS // epochs:
            part = "validation" if len(self.parts.validation) else "train"
            rows = self._varied(getattr(self.parts, part), _FIXED)
            self._log(
                module, rows, "progress", f"epoch-{epoch:03}", f"{part} slices, epoch {epoch}"
            )

    def log_held_out(self, module: SliceClassifier, probabilities: NDArray[np.float64]) -> Heatmaps:
        """Log a sheet of right answers and one of wrong ones, and give the heatmaps of both."""
        right = probabilities.argmax(1) == self.dataset.labels[self.parts.test]
        sheets = []
        for verdict, rows in [
            ("right", self.parts.test[right]),
            ("wrong", self.parts.test[~right]),
        ]:
            if len(rows):
                key, chosen = f"held-out-{verdict}", self._varied(rows, _HELD_OUT)
                sheets.append(self._log(module, chosen, key, key, f"held out, {verdict}"))
        arrays = (np.concatenate(part) for part in zip(*(s[1:] for s in sheets), strict=True))
        return Heatmaps(sheets[0].method, *arrays)

    def _varied(self, rows: Rows, count: int) -> Rows:
        """Every class in turn, and as many patients as can be. Never the best-looking heatmaps."""
        slices = self.dataset.catalogue.iloc[rows]
        slices = slices.iloc[slices.groupby("group").cumcount().argsort(kind="stable")]
        chosen = slices.iloc[slices.groupby("label").cumcount().argsort(kind="stable")[:count]]
        return chosen.sort_values("label", kind="stable").index.to_numpy()

    def _log(self, module: SliceClassifier, rows: Rows, key: str, stem: str, what: str) -> Heatmaps:
        dataset, classes = self.dataset, self.dataset.classes
        modes = {layer: layer.training for layer in module.modules()}
        pixels = torch.from_numpy(dataset.pixels[rows])[:, None]
        probabilities = module.probabilities(pixels, len(rows))
        shown = probabilities.argmax(1)
        if dataset.positive_index is not None:
            shown = torch.full_like(shown, dataset.positive_index)
        heat = self.gradcam(module.network, pixels.to(module.device) / 255, shown)
        for layer, training in modes.items():
            layer.training = training

        belief = probabilities[range(len(rows)), shown]
        method = str(self.gradcam)
        if dataset.positive is not None:
            # A map scaled to its own peak would paint a hot spot on every healthy slice.
            heat *= (2 * belief).clamp(max=1)[:, None, None]
            method += ", faded below p = 0.5"
        title = f"{self.name}: {what}. {method}"
        captions = [
            [f"slice {row}", f"label: {classes[dataset.labels[row]]}", f"p({classes[k]}) = {p:.2f}"]
            for row, k, p in zip(rows, shown.tolist(), belief.tolist(), strict=True)
        ]
        file = self.folder / "overlays" / f"{stem}.png"
        file.parent.mkdir(exist_ok=True)
        draw_sheet(dataset.pixels[rows], heat.numpy(), captions, title).save(file, compress_level=1)
        caption = f"{title}. " + "; ".join(", ".join(lines) for lines in captions)
        self.tracker.log_image(f"gradcam/{key}", file, caption, self.epoch)
        return Heatmaps(
            method, rows, dataset.pixels[rows], heat.numpy(), shown.numpy(), probabilities.numpy()
        )
