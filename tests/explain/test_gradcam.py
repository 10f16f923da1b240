import pytest
import torch
from torch.nn import functional

from anc_lightning.explain.gradcam import GradCam
from anc_lightning.explain.layers import choose_gradcam
from anc_lightning.models import ANC

BLOCKS = [f"blocks.{number}" for number in range(5)]


@pytest.mark.parametrize("elementwise", [False, True])
def test_maps_match_autograd_even_in_inference_mode(elementwise):
    torch.manual_seed(1)
    network, slices = ANC(size=64), torch.rand(4, 1, 64, 64)
    for _ in range(30):  # gives the batch norms usable statistics
        network(slices)
    network.eval()
    classes = torch.tensor([0, 1, 1, 0])
    maps = network.blocks[:3](2 * slices - 1)
    logits = network.head(network.blocks[3:](maps))
    (gradient,) = torch.autograd.grad(logits[range(4), classes].sum(), maps)
    weights = gradient if elementwise else gradient.mean((2, 3), keepdim=True)
    coarse = (weights * maps).sum(1, keepdim=True).relu()
    expected = functional.interpolate(coarse, 64, mode="bicubic")[:, 0].relu()

    with torch.inference_mode():
        heat, given = GradCam("blocks.2", elementwise)(network, slices.clone(), classes)
    torch.testing.assert_close(given, logits)
    assert heat.max() == 1
    torch.testing.assert_close(heat, (expected / expected.amax((1, 2), keepdim=True)).nan_to_num())


@pytest.mark.parametrize(
    ("size", "options", "expected"),
    [
        (256, {}, GradCam("blocks.4", False)),
        (128, {}, GradCam("blocks.2", True)),
        (64, {}, GradCam("blocks.1", True)),
        (32, {}, GradCam("blocks.0", True)),
        (64, {"layer": "blocks.4"}, GradCam("blocks.4", False)),
        (64, {"layer": "blocks.2", "elementwise": False}, GradCam("blocks.2", False)),
    ],
)
def test_the_papers_gradcam_is_used_where_its_layer_is_large_enough(size, options, expected):
    assert choose_gradcam(ANC(size=size).eval(), BLOCKS, size, **options) == expected
