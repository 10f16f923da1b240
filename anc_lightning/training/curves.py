"""Score each epoch's training and validation batches with torchmetrics."""

import time
from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor
from torchmetrics.functional import classification

from anc_lightning.training.module import SliceClassifier, require_finite


class Curves(pl.Callback):
    """Adds a row to `rows` each epoch, and passes it to `log`. A resumed fit logs its past first.

    Scoring waits for the end of the epoch, so that no step waits for the device.
    """

    def __init__(self, log: Callable[[dict[str, float]], None]) -> None:
        self.log_row = log
        self.rows: list[dict[str, float]] = []
        self._batches: dict[str, list[dict[str, Tensor]]] = {"train": [], "validation": []}

    def on_train_start(self, *_: Any) -> None:
        for row in self.rows:
            self.log_row(row)
        self._clock = time.perf_counter()

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, *_: Any) -> None:
        self._batches["train"].append(outputs)

    def on_validation_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, *_: Any
    ) -> None:
        self._batches["validation"].append(outputs)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        assert isinstance(pl_module, SliceClassifier)
        row: dict[str, float] = {"epoch": trainer.current_epoch + 1}
        for part, batches in self._batches.items():
            if batches:
                logits, labels = (
                    torch.cat([b[key] for b in batches]) for key in ("logits", "labels")
                )
                loss = pl_module.loss(logits, labels)
                require_finite(loss, f"in epoch {row['epoch']}")
                scores = {"loss": loss} | _scores(logits.cpu(), labels.cpu())
                row |= {f"{part}/{name}": value.item() for name, value in scores.items()}
                batches.clear()
        started, self._clock = self._clock, time.perf_counter()
        self.rows.append(row | {"seconds": self._clock - started})
        self.log_row(self.rows[-1])

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]


def _scores(logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
    # Probabilities, since torchmetrics would guess from their range whether these are logits.
    scored = (logits.softmax(1), labels, logits.shape[1])
    scores = {
        "accuracy": classification.multiclass_accuracy(*scored, average="micro"),
        "mcc": classification.multiclass_matthews_corrcoef(*scored),
    }
    if len(labels.unique()) == logits.shape[1]:
        scores["auc"] = classification.multiclass_auroc(*scored)
    return scores
