"""Train one network on one partition, and predict its held-out slices once."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pytorch_lightning as pl
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from torch import Tensor, nn

from anc_lightning.base.errors import UserError
from anc_lightning.training.callbacks import CheckpointBeside, can_resume_from
from anc_lightning.training.datamodule import SliceDataModule, Slices
from anc_lightning.training.freezing import moving_norms, start_training
from anc_lightning.training.module import MakeOptimizer, SliceClassifier
from anc_lightning.training.tuning import Hardware, tune_network

if TYPE_CHECKING:
    from anc_lightning.training.datamodule import Augmentation


@dataclass(frozen=True)
class Recipe:
    make_optimizer: MakeOptimizer
    augmentation: "Augmentation"
    epochs: int
    batch_size: int
    seed: int


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """Lightning would print its banners, tips and deprecations once for every fit."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|torchmetrics")
        yield


def _refuse_lone_values(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    if norm.training and inputs[0].numel() == inputs[0].shape[1]:
        raise UserError(
            "protocol.batch_size=1 leaves one value for a batch norm of this network to average. "
            "Set protocol.batch_size to 2 or more."
        )


@_quiet_libraries()
def train_network(
    network: nn.Module,
    train: Slices,
    validation: Slices,
    recipe: Recipe,
    hardware: Hardware,
    callbacks: list[pl.Callback],
    checkpoint: Path,
) -> SliceClassifier:
    """Go on from `checkpoint` if it is there. The last epoch's weights are the result."""
    data = SliceDataModule(train, validation, recipe.augmentation, recipe.batch_size, recipe.seed)
    start_training(network)
    tune_network(network, hardware)
    if recipe.batch_size == 1:
        for norm in moving_norms(network):
            norm.register_forward_pre_hook(_refuse_lone_values)
    counts = train.labels.bincount()
    module = SliceClassifier(
        network, recipe.make_optimizer, counts.float().mean() / counts, data.steps * recipe.epochs
    )
    trainer = pl.Trainer(
        accelerator=hardware.accelerator,
        devices=1,
        precision=hardware.precision,
        max_epochs=recipe.epochs,
        callbacks=callbacks,
        # One fit is one process, even inside a Slurm or MPI job.
        plugins=[LightningEnvironment(), CheckpointBeside()],
        limit_val_batches=None if len(validation.labels) else 0,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        default_root_dir=checkpoint.parent,
    )
    resume = checkpoint if can_resume_from(checkpoint) else None
    trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
    # Lightning hands the module back on the CPU.
    return module.to(trainer.strategy.root_device)
