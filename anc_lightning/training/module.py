"""The one LightningModule, which trains any network that maps slices to logits."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn

from anc_lightning.base.errors import UserError
from anc_lightning.explain.layers import evaluation_mode
from anc_lightning.training.freezing import has_statistics, moving_norms
from anc_lightning.training.tuning import full_precision

Batch = tuple[Tensor, Tensor]
MakeOptimizer = Callable[..., torch.optim.Optimizer]


def require_finite(values: Tensor, when: str) -> None:
    if not values.isfinite().all():
        raise UserError(
            f"training diverged: the loss is not finite {when}. "
            "Lower model.optimizer.lr, or set trainer.precision=32-true."
        )


class SliceClassifier(pl.LightningModule):
    """Class-weighted cross-entropy, under a learning rate that makes one cycle in `steps`."""

    def __init__(
        self, network: nn.Module, make_optimizer: MakeOptimizer, class_weights: Tensor, steps: int
    ) -> None:
        super().__init__()
        self.network = network
        self.loss = nn.CrossEntropyLoss(class_weights)
        self.make_optimizer = make_optimizer
        self.steps = steps
        fresh = (norm for norm in moving_norms(network) if not has_statistics(norm))
        self._momenta = {norm: norm.momentum or 0 for norm in fresh}

    def forward(self, slices: Tensor) -> Tensor:
        logits: Tensor = self.network(slices)
        return logits.float()

    def on_train_batch_start(self, *_: object) -> None:
        # A plain average at first. Otherwise the initial statistics linger for some 50 steps, in
        # which the network, once evaluated, gives every slice the same answer.
        for norm, momentum in self._momenta.items():
            norm.momentum = max(momentum, 1 / (self.global_step + 1))

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        slices, labels = batch
        logits = self(slices)
        return {"loss": self.loss(logits, labels), "logits": logits.detach(), "labels": labels}

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        slices, labels = batch
        return {"logits": self(slices), "labels": labels}

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        options = inspect.signature(self.make_optimizer).parameters
        # Unless the user has chosen an implementation.
        can_fuse = all(
            name in options and options[name].default is None for name in ("fused", "foreach")
        )
        fused = {"fused": True} if can_fuse and self.device.type in ("cpu", "cuda") else {}
        optimizer = self.make_optimizer(self.parameters(), **fused)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            [group["lr"] for group in optimizer.param_groups],
            self.steps,
            cycle_momentum=False,  # which would silently override the optimizer's own setting
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """In evaluation mode and frozen, and afterwards as it was."""
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        self.requires_grad_(False)
        try:
            with evaluation_mode(self), full_precision():
                yield
        finally:
            for weight in trained:
                weight.requires_grad = True

    @torch.no_grad()
    def probabilities(self, pixels: Tensor, batch_size: int) -> Tensor:
        """Predict uint8 slices (N, 1, H, W) in full float32, however the network was trained."""
        with self.evaluating():
            batches = [
                self(batch.to(self.device) / 255).cpu() for batch in pixels.split(batch_size)
            ]
        logits = torch.cat(batches)
        require_finite(logits, "after the last step")
        # In float32, confident slices would tie at exactly 1 and lose their order for the AUC.
        return logits.double().softmax(1)
