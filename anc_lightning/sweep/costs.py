"""Estimate the work, memory and disk of fits before they run. The docs give their accuracy."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from anc_lightning.sweep.parts import make_bare_network
from anc_lightning.sweep.plan import PlannedFit

_KB, _MB, _GB = 10**3, 10**6, 10**9


class _Network(NamedTuple):
    weights: int  # bytes
    activations: int  # bytes that one slice keeps for the backward pass
    operations: int  # of one slice's forward pass


_measured: dict[str, _Network] = {}


def _network(fit: PlannedFit) -> _Network:
    """Built once for all the fits that have it."""
    settings, classes = fit.settings, len(fit.dataset["classes"])
    if not settings.model.network:
        return _Network(0, 0, 0)
    code, size = fit.method["settings"]["code"], settings.protocol.size
    if (key := json.dumps([settings.ablated_network, code, size, classes])) not in _measured:
        _measured[key] = _measure(make_bare_network(settings, classes), size)
    return _measured[key]


def _measure(network: torch.nn.Module, size: int) -> _Network:
    kept: dict[int, int] = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.data_ptr()] = tensor.nbytes
        return tensor.detach()

    hooks = torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor)
    counter = FlopCounterMode(display=False)
    # A user's network may not bear being watched, and an estimate must not stop its sweep.
    with suppress(Exception), hooks, counter:
        network.eval()(torch.zeros(1, 1, size, size))
    weights = {tensor.data_ptr(): tensor.nbytes for tensor in network.state_dict().values()}
    activations = sum(kept[address] for address in kept.keys() - weights.keys())
    return _Network(sum(weights.values()), activations, counter.get_total_flops() or size**2)


def work(fit: PlannedFit) -> float:
    """Roughly in proportion to a fit's time. An estimator takes moments, and has none."""
    protocol = fit.settings.protocol
    slices = fit.dataset["slices"] * (1 - 1 / max(protocol.folds, 2))
    return slices * protocol.epochs * _network(fit).operations


def memory_needed(fit: PlannedFit) -> int:
    """Bytes at the peak of a process that runs the fit on the CPU."""
    protocol, network = fit.settings.protocol, _network(fit)
    pixels = 2 * fit.dataset["slices"] * protocol.size**2  # the dataset's, and the fit's copy
    # The weights come with gradients, two moments, and a checkpoint's copy of all but the first.
    return _GB + pixels + 7 * network.weights + 2 * protocol.batch_size * network.activations


def disk_needed(fits: Sequence[PlannedFit], at_once: int) -> int:
    """Bytes that these fits add to their study, with its report and the checkpoints on the way."""
    # The weights and an optimizer's two moments, twice while a checkpoint replaces the last.
    checkpoints = sorted(6 * _network(fit).weights for fit in fits)[-at_once:]
    settings = fits[0].settings
    figures = settings.report.page * (5 * _MB + 200 * _KB * len({fit.kind for fit in fits}))
    summary = (settings.logger.mode != "disabled") * figures // 2
    return sum(map(_stored, fits)) + sum(checkpoints) + figures + summary


def _stored(fit: PlannedFit) -> int:
    settings, protocol = fit.settings, fit.settings.protocol
    # A held-out slice has a row in the fit and another in the report.
    tables = 24 * _KB + 300 * fit.dataset["slices"] // protocol.folds
    run = 85 * _KB  # W&B's, with two charts
    if settings.model.network:
        tile = 58 * _KB + 165 * min(protocol.size, 176)  # a slice and its overlay, on a sheet
        overlays = tile * (12 + 4 * min(protocol.epochs, 4))
        heatmaps = (fit.key.run == 0) * 27 * protocol.size**2
        tables += overlays + heatmaps + 180 * protocol.epochs
        run += overlays + 1300 * protocol.epochs
    weights = fit.keeps_weights * _network(fit).weights
    return tables + weights + (settings.logger.mode != "disabled") * run


def size_text(size: int) -> str:
    return f"{size / _GB:.1f} GB" if size >= _GB else f"{size / _MB:.{int(size < 10 * _MB)}f} MB"
