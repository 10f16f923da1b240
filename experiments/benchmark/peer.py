"""A bare PyTorch loop over a network, with none of our settings. Prints images per second.

It trains on one fixed batch, so it pays nothing for data, augmentation, validation or logging.
"""

import argparse
import time
from collections.abc import Callable

import torch
from torch import nn

from anc_lightning.models import ANC
from anc_lightning.models.dcnn_sp import DCNNSP
from anc_lightning.models.resnet18 import ResNet18

WARM_UP = 2


def textbook_anc(size: int) -> ANC:
    """ANC in the paper's order: each block's last ReLU, and then its pool."""
    network = ANC(size=size)
    for block in network.blocks:
        layers = block.convolutions
        assert isinstance(layers, nn.Sequential)
        layers[-2], layers[-1] = layers[-1], layers[-2]
    return network


NETWORKS: dict[str, Callable[[int], nn.Module]] = {
    "anc": textbook_anc,
    "resnet18": lambda size: ResNet18(2, size, pretrained=False),
    "dcnn_sp": lambda size: DCNNSP(2, size),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loop", choices=["plain", "hand-tuned"])
    parser.add_argument("model", choices=NETWORKS)
    for name in ("size", "batch_size", "steps"):
        parser.add_argument(name, type=int)
    options = parser.parse_args()

    tuned = options.loop == "hand-tuned"
    network = NETWORKS[options.model](options.size)
    slices = torch.rand(options.batch_size, 1, options.size, options.size)
    labels = torch.arange(options.batch_size) % 2
    if tuned:
        network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), fused=tuned)
    # Nobody would hand-tune a loop into emulated bfloat16.
    half = tuned and torch.cpu._is_avx512_bf16_supported()

    for step in range(WARM_UP + options.steps):
        if step == WARM_UP:
            started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            loss = nn.functional.cross_entropy(network(slices), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(options.steps * options.batch_size / (time.perf_counter() - started))


if __name__ == "__main__":
    main()
