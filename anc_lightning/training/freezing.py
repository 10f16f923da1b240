"""Which of a network's layers train, and which batch norms start without statistics."""

from torch import nn


def start_training(network: nn.Module) -> list[nn.Module]:
    """Put a newly built network in training mode, and give the layers that are held back.

    Those are the ones that it left in evaluation mode, and the norms in its frozen parts, whose
    statistics would otherwise follow the training slices.
    """
    kept = [layer for layer in network.modules() if not layer.training]
    network.train()
    for part in filter(_is_frozen, network.modules()):
        kept += [layer for layer in part.modules() if getattr(layer, "track_running_stats", False)]
    held = [layer for layer in kept if layer.training]
    for layer in held:
        layer.training = False
    return held


def _is_frozen(part: nn.Module) -> bool:
    return {weight.requires_grad for weight in part.parameters()} == {False}


def moving_norms(network: nn.Module) -> list[nn.BatchNorm2d]:
    """The batch norms that keep a moving average as they train."""
    norms = (layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d))
    return [norm for norm in norms if norm.training and norm.momentum and norm.track_running_stats]


def has_statistics(norm: nn.BatchNorm2d) -> bool:
    """Whether it has learnt any. Older weights come without their count of batches."""
    mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
    if nn.parameter.is_lazy(mean):
        return False
    # One pass, with which a constructor finds a layer's size, takes a variance no lower than this.
    if norm.num_batches_tracked == 1 and variance.min() > 0.999 - (norm.momentum or 0):
        return False
    return bool(mean.any() or (variance != 1).any())
