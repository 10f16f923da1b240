"""Callbacks that watch a fit: its progress, its memory, and checkpoints for resuming."""

import io
import math
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins import TorchCheckpointIO

from anc_lightning.base.files import replacing
from anc_lightning.training.tuning import heap_end, stop_heap_growth


class ReportProgress(pl.Callback):
    """Tells `report` what share of the fit's steps is done."""

    def __init__(self, report: Callable[[float], None]) -> None:
        self.report = report

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        self.report(
            trainer.global_step / (trainer.num_training_batches * (trainer.max_epochs or 1))
        )


class LimitHeap(pl.Callback):
    """Lets the heap grow by what two steps need, and half of that again for the holes they leave.

    The second step is the first with the optimizer's state in place.
    """

    def __init__(self) -> None:
        self.steps, self.start, self.limit = 0, heap_end(), math.inf

    def on_train_batch_end(self, *_: Any) -> None:
        self.steps += 1
        if self.steps == 2:
            self.limit = self.start + 1.5 * (heap_end() - self.start)
        if heap_end() >= self.limit:
            stop_heap_growth()


class SaveForResuming(pl.Callback):
    """Saves a checkpoint at the end of an epoch, if the last one is `seconds` old.

    It must follow the callbacks whose state it saves.
    """

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self.saved_at = time.monotonic()

    def on_train_epoch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        is_last = trainer.current_epoch + 1 == trainer.max_epochs
        if not is_last and time.monotonic() - self.saved_at >= self.seconds:
            trainer.save_checkpoint(self.path, weights_only=False)
            self.saved_at = time.monotonic()


class CheckpointBeside(TorchCheckpointIO):
    """Lightning would stage a checkpoint in the temporary folder, which may be small or full."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        content = io.BytesIO()  # torch.save turns a full disk into an error that does not say so
        torch.save(checkpoint, content)
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(content.getbuffer())


def can_resume_from(checkpoint: Path) -> bool:
    """A missing or damaged checkpoint costs the fit its progress, and nothing more."""
    try:
        torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
        return False
    return True
