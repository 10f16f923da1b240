"""The one LightningModule, which trains any network that maps slices to logits."""

import inspect
from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.functional import classification

from anc_lightning.base.errors import UserError

Batch = tuple[Tensor, Tensor]
MakeOptimizer = Callable[..., torch.optim.Optimizer]

_NOT_FINITE = "Lower model.optimizer.lr, or set trainer.precision=32-true."


class SliceClassifier(pl.LightningModule):
    """Class-weighted cross-entropy under a one-cycle learning rate.

    `curves` gains a row each epoch, with the scores of its training and validation batches.
    """

    class_weights: Tensor

    def __init__(
        self, network: nn.Module, make_optimizer: MakeOptimizer, class_weights: Tensor, steps: int
    ) -> None:
        super().__init__()
        self.network = network
        self.make_optimizer = make_optimizer
        self.steps = steps
        self.register_buffer("class_weights", class_weights)
        self.curves: list[dict[str, float]] = []
        # Scored once an epoch, so that no step waits for the device.
        self._outputs: dict[str, list[Batch]] = {"train": [], "validation": []}

    def forward(self, slices: Tensor) -> Tensor:
        logits: Tensor = self.network(slices)
        return logits.float()

    def training_step(self, batch: Batch) -> Tensor:
        return self._step(batch, "train")

    def validation_step(self, batch: Batch) -> Tensor:
        return self._step(batch, "validation")

    def _step(self, batch: Batch, part: str) -> Tensor:
        slices, labels = batch
        logits = self(slices)
        self._outputs[part].append((logits.detach(), labels))
        return functional.cross_entropy(logits, labels, self.class_weights)

    def on_train_epoch_end(self) -> None:
        row: dict[str, float] = {"epoch": self.current_epoch + 1}
        for part, outputs in self._outputs.items():
            if outputs:
                logits, labels = (torch.cat(column).cpu() for column in zip(*outputs, strict=True))
                row |= {
                    f"{part}/{name}": value for name, value in self._score(logits, labels).items()
                }
                outputs.clear()
        self.curves.append(row)

    def _score(self, logits: Tensor, labels: Tensor) -> dict[str, float]:
        loss = functional.cross_entropy(logits, labels, self.class_weights.cpu())
        if not loss.isfinite():
            raise UserError(
                f"the loss is not finite in epoch {self.current_epoch + 1}. {_NOT_FINITE}"
            )
        # Probabilities, since torchmetrics would guess from their range whether these are logits.
        scored = (logits.softmax(1), labels, logits.shape[1])
        scores = {
            "loss": loss,
            "accuracy": classification.multiclass_accuracy(*scored, average="micro"),
            "mcc": classification.multiclass_matthews_corrcoef(*scored),
        }
        if len(labels.unique()) == logits.shape[1]:
            scores["auc"] = classification.multiclass_auroc(*scored)
        return {name: value.item() for name, value in scores.items()}

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        can_fuse = "fused" in inspect.signature(self.make_optimizer).parameters
        fused = {"fused": True} if can_fuse and self.device.type in ("cpu", "cuda") else {}
        optimizer = self.make_optimizer(self.parameters(), **fused)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            optimizer.defaults["lr"],
            self.steps,
            cycle_momentum=False,  # which would silently override the optimizer's own setting
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["curves"] = self.curves

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.curves = checkpoint["curves"]

    @torch.inference_mode()
    def probabilities(self, pixels: Tensor, batch_size: int) -> Tensor:
        """Predict uint8 slices (N, 1, H, W) in full float32, whatever precision trained the network."""
        self.eval()
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            logits = torch.cat(
                [self(batch.to(self.device) / 255).cpu() for batch in pixels.split(batch_size)]
            )
        if not logits.isfinite().all():
            raise UserError(f"the trained network's outputs are not finite. {_NOT_FINITE}")
        # In float32, confident slices would tie at exactly 1 and lose their order for the AUC.
        return logits.double().softmax(1)
