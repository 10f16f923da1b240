import pytest
import torch
from torch import nn
from torch.nn import functional

from anc_lightning.models import ANC
from anc_lightning.models.attention import ChannelAttention, SpatialAttention


def test_shapes_and_depth_are_the_papers():
    network, maps, shapes = ANC().to("meta"), torch.zeros(1, 1, 256, 256, device="meta"), []
    for block in network.blocks:
        maps = block(maps)
        shapes.append(tuple(maps.shape[1:]))
    assert shapes == [(32, 128, 128), (32, 64, 64), (64, 32, 32), (64, 16, 16), (128, 8, 8)]
    dense = [layer.weight.shape for layer in network.head if isinstance(layer, nn.Linear)]
    assert dense == [(200, 8192), (50, 200), (2, 50)]
    assert sum(getattr(layer, "kernel_size", 0) == (3, 3) for layer in network.modules()) == 12


@pytest.mark.parametrize(("size", "classes"), [(32, 2), (50, 5), (97, 3)])
def test_any_size_and_number_of_classes(size, classes):
    assert ANC(classes, size)(torch.rand(2, 1, size, size)).shape == (2, classes)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [5, 5]),
        ({"attention": False}, [0, 0]),
        ({"channel_attention": False}, [0, 5]),
        ({"spatial_attention": False}, [5, 0]),
    ],
)
def test_ablations_remove_just_their_modules(options, expected):
    kinds = [type(layer) for layer in ANC(size=32, **options).modules()]
    assert [kinds.count(ChannelAttention), kinds.count(SpatialAttention)] == expected


def test_a_block_computes_the_papers_equations():
    torch.manual_seed(0)
    block, slices = ANC(size=32).blocks[0], torch.rand(3, 1, 32, 32)
    maps = slices
    for layer in block.convolutions:
        if isinstance(layer, nn.Conv2d):
            maps = functional.batch_norm(layer(maps), None, None, training=True).relu()
    d = functional.max_pool2d(maps, 2)

    w0, w1 = block.channel_attention.parameters()
    pooled = [functional.avg_pool2d(d, 16), functional.max_pool2d(d, 16)]
    e = d * sum((g.flatten(1) @ w0.T).relu() @ w1.T for g in pooled).sigmoid().view(3, 32, 1, 1)
    (kernel,) = block.spatial_attention.parameters()
    h = torch.stack([e.sum(1) / 32, e.max(1).values], 1)
    torch.testing.assert_close(block(slices), e * functional.conv2d(h, kernel, padding=3).sigmoid())
