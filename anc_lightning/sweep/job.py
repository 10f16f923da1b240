"""One job is one fit: train it, log it, and store it in its study."""

import logging
import platform
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from numpy.typing import NDArray
from pytorch_lightning.utilities.warnings import PossibleUserWarning
from safetensors.torch import save_file

from anc_lightning.data.dataset import Dataset
from anc_lightning.data.folds import Partition, kept_together, partition, permute_labels
from anc_lightning.evaluation.scores import Predictions
from anc_lightning.study.results import write_fit
from anc_lightning.sweep import parts
from anc_lightning.sweep.plan import PlannedFit, saved_folds
from anc_lightning.training.callbacks import LogCurves, ReportProgress, SaveForResuming
from anc_lightning.training.datamodule import Slices
from anc_lightning.training.fit import Recipe, train_network
from anc_lightning.training.heatmaps import LogHeatmaps
from anc_lightning.training.module import SliceClassifier
from anc_lightning.training.tracking import RunDescription, Tracker, tracking
from anc_lightning.training.tuning import tune_process

_LIBRARIES = (
    "anc-lightning",
    "torch",
    "pytorch-lightning",
    "kornia",
    "albumentations",
    "captum",
    "numpy",
    "pillow",
    "scikit-learn",
)


def run_fit(fit: PlannedFit, report_progress: Callable[[float], None]) -> None:
    """Do nothing if the study has the fit by the time this process gets its turn."""
    dataset, key, protocol = parts.dataset_for(fit.settings), fit.key, fit.settings.protocol
    # The method is left out, so that all methods share validation patients, order and views.
    seed = int(
        np.random.SeedSequence([fit.settings.seed, key.run, key.fold, 1]).generate_state(1)[0]
    )
    held_out = saved_folds(fit, dataset) == key.fold
    rows = partition(dataset.catalogue, protocol.split, held_out, protocol.validation, seed)
    tune_process(fit.hardware)

    with fit.study.writing(key) as paths:
        if paths is None:
            return
        folder, checkpoint = paths
        with _quiet_libraries(), tracking(_describe_run(fit, dataset)) as tracker:
            started = time.perf_counter()
            module, probabilities = _train_and_predict(
                fit, dataset, rows, seed, tracker, folder, checkpoint, report_progress
            )
            seconds = time.perf_counter() - started
            predictions = Predictions(
                dataset.labels[rows.test], probabilities, dataset.positive_index
            )
            tracker.log_held_out(predictions, dataset.classes, _title(fit, dataset))

        origin = "synthetic" if dataset.synthetic else "real"
        record = {
            "origin": origin,
            "config": fit.settings.without_paths(),
            "seed": seed,
            "hardware": vars(fit.hardware),
            "versions": _versions(),
            "seconds": seconds,
            "trained_on": len(rows.train),
            "validation_slices": rows.validation.tolist(),
        }
        write_fit(folder, rows.test, probabilities, record)
        pd.DataFrame(module.curves).assign(origin=origin).to_csv(folder / "curves.csv", index=False)
        if {"all": True, "first_run": key.run == 0, "none": False}[
            fit.settings.trainer.keep_weights
        ]:
            weights = {
                name: value.cpu().contiguous().clone()
                for name, value in module.network.state_dict().items()
            }
            save_file(weights, folder / "weights.safetensors", {"origin": origin})


def _train_and_predict(
    fit: PlannedFit,
    dataset: Dataset,
    rows: Partition,
    seed: int,
    tracker: Tracker,
    folder: Path,
    checkpoint: Path,
    report_progress: Callable[[float], None],
) -> tuple[SliceClassifier, NDArray[np.float64]]:
    settings, protocol = fit.settings, fit.settings.protocol
    pl.seed_everything(seed, verbose=False)
    network = parts.make_network(settings, len(dataset.classes))
    recipe = Recipe(
        parts.optimizer_factory(settings),
        parts.make_augmentation(settings),
        protocol.epochs,
        protocol.batch_size,
        seed,
    )
    labels = dataset.labels[rows.train]
    if settings.ablation.permute_labels:
        labels = permute_labels(
            labels, kept_together(dataset.catalogue, protocol.split)[rows.train], seed
        )

    gradcam = parts.gradcam_for(settings, network)
    heatmaps = gradcam and LogHeatmaps(
        gradcam, dataset, rows, folder / "overlays", tracker, _title(fit, dataset)
    )
    callbacks = [
        ReportProgress(report_progress),
        LogCurves(tracker),
        *([heatmaps] if heatmaps else []),
        SaveForResuming(checkpoint, settings.trainer.checkpoint_seconds),
    ]
    pixels = torch.from_numpy(dataset.pixels)[:, None]
    train = Slices(pixels[rows.train], torch.from_numpy(labels))
    validation = Slices(pixels[rows.validation], torch.from_numpy(dataset.labels[rows.validation]))
    module = train_network(network, train, validation, recipe, fit.hardware, callbacks, checkpoint)

    probabilities = module.probabilities(pixels[rows.test], protocol.batch_size).numpy()
    if heatmaps:
        heatmaps.log_held_out(module, probabilities)
    return module, probabilities


def _title(fit: PlannedFit, dataset: Dataset) -> str:
    return f"{fit.name} (synthetic)" if dataset.synthetic else fit.name


def _describe_run(fit: PlannedFit, dataset: Dataset) -> RunDescription:
    study, logger = fit.study, fit.settings.logger
    method = study.methods[fit.key.method]["label"]
    name = study.folder.resolve().name
    return RunDescription(
        **vars(logger),
        folder=study.folder,
        group=name[:128],
        job_type=method[:64],  # W&B's limits
        name=_title(fit, dataset)[:128],
        tags=["synthetic"] if dataset.synthetic else [],
        config=fit.settings.without_paths()
        | {"method": method, "dataset_id": dataset.id, "hardware": vars(fit.hardware)},
    )


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """Lightning would print its banners, tips and deprecations once for every fit."""
    for name in ("pytorch_lightning", "lightning_fabric", "lightning"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|torchmetrics")
        yield
