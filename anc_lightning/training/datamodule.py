"""Serve batches from uint8 slices that live on the training device."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from anc_lightning.base.errors import UserError
from anc_lightning.data.views import Views

if TYPE_CHECKING:
    import albumentations

    Augmentation: TypeAlias = Views | albumentations.Compose | None


@dataclass(frozen=True)
class Slices:
    """Pixels (N, 1, H, W), as uint8, and their labels."""

    pixels: Tensor
    labels: Tensor

    def to(self, device: torch.device) -> "Slices":
        return Slices(self.pixels.to(device), self.labels.to(device))


class SliceDataModule(pl.LightningDataModule):
    """The loaders yield only step numbers. Each becomes a batch once it reaches the device.

    It is never given the held-out fold. The order, the views and all other randomness of an epoch
    derive from (seed, epoch), so a fit resumed at an epoch's start equals an unbroken one.
    """

    def __init__(
        self,
        train: Slices,
        validation: Slices,
        augmentation: "Augmentation",
        batch_size: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.train, self.validation = train, validation
        self.augmentation = augmentation
        self.batch_size = batch_size
        self.seed = seed
        self.steps = math.ceil(len(train.labels) / batch_size)
        if batch_size == 2 and self.steps > 1:  # an odd slice joins a pair: batch norm needs two
            self.steps = len(train.labels) // 2
        if isinstance(augmentation, Views):
            views = np.tile(np.arange(len(augmentation), dtype=np.int32), (len(train.labels), 1))
            self._view_orders = np.random.default_rng(seed).permuted(views, axis=1, out=views)

    def train_dataloader(self) -> range:
        return range(self.steps)

    def val_dataloader(self) -> range:
        return range(math.ceil(len(self.validation.labels) / self.batch_size))

    def transfer_batch_to_device(
        self, batch: int, device: torch.device, dataloader_idx: int
    ) -> int:
        # After the first step, these are where they belong and nothing is copied.
        self.train, self.validation = self.train.to(device), self.validation.to(device)
        return batch

    def on_after_batch_transfer(self, batch: int, dataloader_idx: int) -> tuple[Tensor, Tensor]:
        assert self.trainer is not None
        if self.trainer.training:
            return self.training_batch(self.trainer.current_epoch, batch)
        rows = slice(batch * self.batch_size, (batch + 1) * self.batch_size)
        return self.validation.pixels[rows] / 255, self.validation.labels[rows]

    def training_batch(self, epoch: int, step: int) -> tuple[Tensor, Tensor]:
        """An epoch shows every training slice once, in its next view."""
        if step == 0:
            self._start_epoch(epoch)
        rows = self._batches[step]
        device = self.train.pixels.device  # a blocking copy would wait for the step before
        index = torch.from_numpy(rows).to(device, non_blocking=device.type == "cuda")
        pixels, labels = self.train.pixels[index], self.train.labels[index]
        if self.augmentation is None:
            return pixels / 255, labels
        if isinstance(self.augmentation, Views):
            views = self._view_orders[rows, epoch % len(self.augmentation)]
            return self.augmentation(pixels / 255, views), labels
        return _run_pipeline(self.augmentation, pixels) / 255, labels

    def _start_epoch(self, epoch: int) -> None:
        rng = np.random.default_rng([self.seed, epoch + 1])
        # Batches of equal size: a small last one would jolt the batch norms.
        self._batches = np.array_split(rng.permutation(len(self.train.labels)), self.steps)
        seed = int(rng.integers(2**32))
        torch.manual_seed(seed)
        if self.augmentation is not None and not isinstance(self.augmentation, Views):
            self.augmentation.set_random_seed(seed)  # Albumentations ignores the global seeds


def _run_pipeline(pipeline: Callable[..., dict[str, NDArray[np.uint8]]], pixels: Tensor) -> Tensor:
    originals = pixels[:, 0].cpu().numpy()
    images = [pipeline(image=image)["image"] for image in originals]
    for image in images:
        if image.dtype != np.uint8 or image.shape != originals.shape[1:]:
            raise UserError(
                f"augmentation.pipeline made a {image.dtype} image of {image.shape}. It must keep "
                f"uint8 and {originals.shape[1:]}: leave resizing and normalising out of it."
            )
    return torch.from_numpy(np.stack(images))[:, None].to(pixels.device)
