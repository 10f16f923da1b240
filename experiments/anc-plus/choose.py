"""Try one recipe for ANC+ on UCSD: fit the official training part, and score the validation part.

The test part is dropped as soon as the set is read. Prints CSV rows for recipes.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import platformdirs
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from anc_lightning.data.dataset import Files, load_dataset
from anc_lightning.data.preprocessing import Crop
from anc_lightning.data.views import Views
from anc_lightning.models.anc_plus import ANCPlus

BATCH_SIZE = 16


def fit(given: argparse.Namespace, pixels: Tensor, labels: Tensor) -> dict[str, nn.Module]:
    """The last weights, and a moving average of them over the last two thirds."""
    torch.manual_seed(0)
    rng, views, steps = np.random.default_rng(0), Views(), -(-len(labels) // BATCH_SIZE)
    network = ANCPlus(2, given.size, backbone=given.backbone, frozen=given.frozen, mirrored=False)
    network.to(memory_format=torch.channels_last)
    total = steps * given.epochs
    optimizer = torch.optim.AdamW(network.parameters(), given.lr, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, given.lr, total, cycle_momentum=False)
    average = AveragedModel(
        network, multi_avg_fn=get_ema_multi_avg_fn(1 - 3 / total), use_buffers=True
    )
    loss = nn.CrossEntropyLoss(len(labels) / 2 / labels.bincount())
    for epoch in range(given.epochs):
        for rows in np.array_split(rng.permutation(len(labels)), steps):
            shown = views(pixels[rows] / 255, rng.integers(len(views), size=len(rows)))
            optimizer.zero_grad()
            loss(network(shown), labels[rows]).backward()
            optimizer.step()
            schedule.step()
            if epoch >= given.epochs // 3:
                average.update_parameters(network)
    return {"last": network.eval(), "averaged": average.eval()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in [
        ("data", Path),
        ("backbone", str),
        ("size", int),
        ("epochs", int),
        ("lr", float),
    ]:
        parser.add_argument(name, type=kind)
    parser.add_argument("frozen", nargs="*")
    given = parser.parse_args()

    cache = platformdirs.user_cache_path("anc-lightning")
    dataset = load_dataset(Files("ucsd", given.data), given.size, Crop(), "COVID", cache)
    train, validation = (
        (torch.tensor(dataset.pixels[rows, None]), torch.tensor(dataset.labels[rows] == 0).long())
        for rows in (
            (dataset.catalogue.part == part).to_numpy() for part in ("train", "validation")
        )
    )
    pixels, labels = validation
    for weights, network in fit(given, *train).items():
        with torch.no_grad():
            plain, mirror = (network(view / 255) for view in (pixels, pixels.flip(-1)))
        for views, logits in [("plain", plain), ("mirrored", plain + mirror)]:
            auc = roc_auc_score(labels, logits[:, 1] - logits[:, 0])
            accuracy = (logits.argmax(1) == labels).float().mean()
            recipe = (given.backbone, given.size, given.epochs, given.lr, " ".join(given.frozen))
            print(*recipe, weights, views, f"{auc:.3f}", f"{accuracy:.3f}", sep=",")


if __name__ == "__main__":
    main()
