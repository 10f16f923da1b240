"""Callbacks that watch a fit: progress, curves and checkpoints for resuming."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch

from anc_lightning.base.files import replacing
from anc_lightning.training.module import SliceClassifier
from anc_lightning.training.tracking import Tracker


class AfterEpoch(pl.Callback):
    """Calls `after_epoch` once the module has added the epoch to its curves."""

    @property
    def state_key(self) -> str:
        # Lightning runs a callback after the module's own hook if its key says "monitor".
        return self._generate_state_key(monitor=None)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        assert isinstance(pl_module, SliceClassifier)
        self.after_epoch(trainer, pl_module)

    def after_epoch(self, trainer: pl.Trainer, module: SliceClassifier) -> None:
        raise NotImplementedError


class ReportProgress(pl.Callback):
    """Tells `report` what share of the fit's steps is done."""

    def __init__(self, report: Callable[[float], None]) -> None:
        self.report = report

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        self.report(
            trainer.global_step / (trainer.num_training_batches * (trainer.max_epochs or 1))
        )


class LogCurves(AfterEpoch):
    """Logs each epoch's row once. A resumed fit first logs the epochs before it."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.logged = 0

    def after_epoch(self, trainer: pl.Trainer, module: SliceClassifier) -> None:
        for row in module.curves[self.logged :]:
            self.tracker.log(row)
        self.logged = len(module.curves)


class SaveForResuming(AfterEpoch):
    """Saves a checkpoint at the end of an epoch, if the last one is `seconds` old."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self.saved_at = time.monotonic()

    def after_epoch(self, trainer: pl.Trainer, module: SliceClassifier) -> None:
        is_last = trainer.current_epoch + 1 == trainer.max_epochs
        if not is_last and time.monotonic() - self.saved_at >= self.seconds:
            with replacing(self.path) as temporary:
                trainer.save_checkpoint(temporary, weights_only=False)
            self.saved_at = time.monotonic()


def can_resume_from(checkpoint: Path) -> bool:
    """A missing or damaged checkpoint costs the fit its progress, and nothing more."""
    try:
        torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
        return False
    return True
