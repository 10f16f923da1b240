"""The Captum callback: overlays during a fit, and after it those of held-out slices, scored."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from anc_lightning.data.dataset import Dataset
from anc_lightning.data.folds import Partition, Rows
from anc_lightning.data.preprocessing import Crop, cropped
from anc_lightning.evaluation.localisation import score_explainers
from anc_lightning.explain.gradcam import GradCam
from anc_lightning.explain.overlays import draw_sheet, faded, overlay, tile
from anc_lightning.study.explanations import scores_table, write_explanations
from anc_lightning.study.pictures import Heatmaps
from anc_lightning.training.module import SliceClassifier
from anc_lightning.training.tracking import Tracker

_SNAPSHOTS = 4  # of the fixed slices, spread over the epochs
_FIXED, _HELD_OUT = 4, 6  # slices on a sheet
_SCORED_AT_ONCE = 8


@dataclass(eq=False)
class LogHeatmaps(pl.Callback):
    """Saves each sheet in the fit's `folder` and logs it. A slice is named by its row alone."""

    gradcam: GradCam
    dataset: Dataset
    crop: Crop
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

    def score_held_out(self, module: SliceClassifier, origin: str) -> None:
        """Store and log how well the heatmaps find the lesions, where masks show any."""
        scores, masked = {}, self.dataset.lesions(self.parts.test)
        while batch := dict(islice(masked, _SCORED_AT_ONCE)):
            heat = self._explain(module, np.array(list(batch)))[0]
            for (row, lesions), own in zip(batch.items(), heat, strict=True):
                digest = self.dataset.catalogue.digest[row]
                scores[row] = score_explainers(own, lesions, self.crop, digest)
        if scores:
            table = scores_table(scores)
            write_explanations(self.folder, table, str(self.gradcam), origin)
            self.tracker.log(table.mean().add_prefix("explanations/").to_dict())

    def _varied(self, rows: Rows, count: int) -> Rows:
        """Every class in turn, and as many patients as can be. Never the best-looking heatmaps."""
        slices = self.dataset.catalogue.iloc[rows]
        slices = slices.iloc[slices.groupby("group").cumcount().argsort(kind="stable")]
        chosen = slices.iloc[slices.groupby("label").cumcount().argsort(kind="stable")[:count]]
        return chosen.sort_values("label", kind="stable").index.to_numpy()

    def _explain(
        self, module: SliceClassifier, rows: Rows
    ) -> tuple[NDArray[np.float32], Tensor, Tensor]:
        """The heatmaps, the class that each is of, and the probabilities."""
        pixels = torch.from_numpy(self.dataset.pixels[rows])[:, None]
        with module.evaluating():
            if (positive := self.dataset.positive_index) is None:
                shown = module.probabilities(pixels, len(rows)).argmax(1)
            else:
                shown = torch.full((len(rows),), positive)
            heat, logits = self.gradcam(module.network, pixels.to(module.device) / 255, shown)
        return heat.numpy(), shown, logits.double().softmax(1)

    def _log(self, module: SliceClassifier, rows: Rows, key: str, stem: str, what: str) -> Heatmaps:
        dataset, classes, pixels = self.dataset, self.dataset.classes, self.dataset.pixels[rows]
        heat, shown, probabilities = self._explain(module, rows)
        belief = probabilities[range(len(rows)), shown]
        method = str(self.gradcam)
        if dataset.positive is not None:
            heat, method = faded(heat, belief), f"{method}, faded below p = 0.5"
        lesions = np.zeros_like(heat)
        for row, mask in dataset.lesions(rows):
            lesions[rows == row] = cropped(mask, pixels.shape[-1], self.crop)

        title = f"{self.name}: {what}. {method}"
        captions = [
            [f"slice {row}", f"label: {classes[dataset.labels[row]]}", f"p({classes[k]}) = {p:.2f}"]
            for row, k, p in zip(rows, shown.tolist(), belief.tolist(), strict=True)
        ]
        tiles = zip(map(tile, pixels), map(tile, heat), map(tile, lesions), strict=True)
        columns = [[overlay(p, 0 * h), overlay(p, h, inside > 0.5)] for p, h, inside in tiles]
        file = self.folder / "overlays" / f"{stem}.png"
        file.parent.mkdir(exist_ok=True)
        draw_sheet(columns, captions, title).save(file, compress_level=1)
        caption = f"{title}. " + "; ".join(", ".join(lines) for lines in captions)
        self.tracker.log_image(f"gradcam/{key}", file, caption, self.epoch)
        return Heatmaps(method, rows, pixels, heat, lesions, shown.numpy(), probabilities.numpy())
