"""ANC's own account of where it looks: the weights of its spatial attention modules."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from anc_lightning.models.attention import SpatialAttention


def spatial_attention_modules(network: nn.Module) -> dict[str, SpatialAttention]:
    """By the name of the block that each is in."""
    return {
        name.removesuffix(".spatial_attention"): module
        for name, module in network.named_modules()
        if isinstance(module, SpatialAttention)
    }


@torch.no_grad()
def attention_maps(network: nn.Module, slices: Tensor) -> Tensor:
    """Each module's weights, from 0 to 1, at the size of the slices: (B, modules, H, W)."""
    weights: dict[nn.Module, Tensor] = {}

    def note(convolution: nn.Module, _: object, output: Tensor) -> None:
        weights[convolution] = output.sigmoid().cpu()

    modules = spatial_attention_modules(network).values()
    hooks = [module.conv.register_forward_hook(note) for module in modules]
    network(slices)
    for hook in hooks:
        hook.remove()
    size = slices.shape[-2:]
    return torch.cat(
        [functional.interpolate(w, size, mode="bilinear") for w in weights.values()], 1
    )
