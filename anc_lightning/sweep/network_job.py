"""Train a network on a fold, and leave its curves, heatmaps and weights."""

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch

from anc_lightning.data.preprocessing import as_crop
from anc_lightning.data.typical import fit_typical
from anc_lightning.study.learnt import write_typical, write_weights
from anc_lightning.study.pictures import write_heatmaps
from anc_lightning.sweep import parts
from anc_lightning.sweep.fold import Fold, Outputs, Probabilities
from anc_lightning.training.affinity import SpreadThreads
from anc_lightning.training.callbacks import LimitHeap, ReportProgress, SaveForResuming
from anc_lightning.training.curves import Curves
from anc_lightning.training.datamodule import Slices
from anc_lightning.training.fit import Recipe, train_network
from anc_lightning.training.heatmaps import LogHeatmaps


def run(fold: Fold, outputs: Outputs) -> Probabilities:
    settings, dataset, protocol = fold.settings, fold.dataset, fold.settings.protocol
    folder, origin = outputs.folder, fold.fit.dataset["origin"]
    pl.seed_everything(fold.seed, verbose=False)
    network = parts.make_network(settings, len(dataset.classes))
    optimizer, augmentation = parts.optimizer_factory(settings), parts.make_augmentation(settings)
    recipe = Recipe(optimizer, augmentation, protocol.epochs, protocol.batch_size, fold.seed)

    curves = Curves(outputs.tracker.log)
    callbacks = [ReportProgress(outputs.report_progress), curves, LimitHeap(), SpreadThreads()]
    heatmaps = None
    if gradcam := parts.gradcam_for(settings, network):
        crop, tracker = as_crop(settings.dataset.crop), outputs.tracker
        heatmaps = LogHeatmaps(gradcam, dataset, crop, fold.rows, folder, tracker, fold.title)
        callbacks.append(heatmaps)
    callbacks.append(SaveForResuming(outputs.checkpoint, settings.trainer.checkpoint_seconds))
    train, validation, test = (
        Slices(torch.from_numpy(dataset.pixels[rows, None]), torch.from_numpy(fold.labels[rows]))
        for rows in (fold.rows.train, fold.rows.validation, fold.rows.test)
    )
    module = train_network(
        network, train, validation, recipe, fold.fit.hardware, callbacks, outputs.checkpoint
    )

    # In one call, since there may be no validation slices.
    pixels = torch.cat([validation.pixels, test.pixels])
    probabilities = module.probabilities(pixels, protocol.batch_size).numpy()
    validated, held_out = np.split(probabilities, [len(validation.labels)])
    if heatmaps:
        examples = heatmaps.log_held_out(module, held_out)
        heatmaps.score_held_out(module, origin)
        if fold.fit.key.run == 0:
            write_heatmaps(folder, examples)
    pd.DataFrame(curves.rows).assign(origin=origin).to_csv(folder / "curves.csv", index=False)
    if fold.fit.keeps_weights:
        write_weights(folder, network, origin)
        write_typical(folder, fit_typical(dataset.pixels, fold.rows.train, fold.units))
    return validated, held_out
