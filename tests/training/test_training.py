import copy
import math
from functools import partial

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from anc_lightning.data.views import Views
from anc_lightning.models import ANC
from anc_lightning.models.attention import MeanAndMax
from anc_lightning.training.convolution import TunedConv2d, tune_convolutions, weight_gradient
from anc_lightning.training.curves import Curves
from anc_lightning.training.datamodule import SliceDataModule, Slices
from anc_lightning.training.fit import Recipe, train_network
from anc_lightning.training.module import SliceClassifier
from anc_lightning.training.pooling import TunedMeanAndMax, tune_pooling
from anc_lightning.training.tuning import Hardware
from anc_lightning.training.winograd import Winograd


def random_slices(count, size=32):
    generator = torch.Generator().manual_seed(count)
    pixels = torch.randint(256, (count, 1, size, size), dtype=torch.uint8, generator=generator)
    return Slices(pixels, torch.arange(count) % 2)


def test_542_epochs_show_each_slice_in_each_view_once():
    seen = []

    class Recording(Views):
        def __call__(self, slices, views):
            seen.extend(zip((slices * 255).round().flatten().tolist(), views.tolist(), strict=True))
            return slices

    train = Slices(torch.arange(5, dtype=torch.uint8).view(5, 1, 1, 1), torch.arange(5))
    data = SliceDataModule(train, train, Recording(), batch_size=4, seed=0)
    for epoch in range(542):
        for step in data.train_dataloader():
            slices, labels = data.training_batch(epoch, step)
            assert (slices * 255).round().flatten().tolist() == labels.tolist()
    assert sorted(seen) == [(number, view) for number in range(5) for view in range(542)]
    assert len({view for _, view in seen[:5]}) > 1


@pytest.mark.parametrize("batch_size", [2, 3, 4])
def test_no_slice_is_left_in_a_batch_of_its_own(batch_size):
    for count in range(2, 12):
        data = SliceDataModule(random_slices(count), random_slices(2), None, batch_size, seed=0)
        sizes = [len(data.training_batch(0, step)[1]) for step in data.train_dataloader()]
        assert (sum(sizes), min(sizes) > 1, max(sizes) <= max(batch_size, 3)) == (count, True, True)


def test_a_batch_of_one_that_batch_norm_cannot_take_is_a_short_error(train):
    settings = ["model=resnet18", "model.network.pretrained=false", "protocol.size=32"]
    error = train(*settings, "protocol.batch_size=1", status=1).err
    assert "protocol.batch_size to 2" in error
    assert "Traceback" not in error


class RefuseMixedDevices(TorchDispatchMode):
    """The meta device by itself lets some CPU operands through."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [item for item in tree_leaves((args, kwargs)) if isinstance(item, torch.Tensor)]
        assert len({tensor.device for tensor in tensors if tensor.ndim}) <= 1, func
        return func(*args, **(kwargs or {}))


def test_a_step_with_every_view_mixes_no_devices():
    data = SliceDataModule(random_slices(256), random_slices(2), Views(), 256, seed=0)
    module = SliceClassifier(ANC(size=32), torch.optim.AdamW, torch.ones(2), steps=10).to("meta")
    optimizer = module.configure_optimizers()["optimizer"]
    with RefuseMixedDevices():
        step = data.transfer_batch_to_device(0, torch.device("meta"), 0)
        module.training_step(data.training_batch(0, step))["loss"].backward()
        optimizer.step()
    assert all(parameter.grad.is_meta for parameter in module.parameters())


class Constant(nn.Module):
    """Can learn only the classes' odds, and notes what it is shown in evaluation."""

    def __init__(self):
        super().__init__()
        self.logits = nn.Parameter(torch.tensor([0.0, 1.0]))
        self.evaluated = []

    def forward(self, slices):
        if not self.training:
            self.evaluated.append(slices)
        return self.logits.repeat(len(slices), 1)


def test_classes_weigh_equally_and_validation_is_not_augmented(tmp_path):
    train = Slices(random_slices(10).pixels, torch.tensor([0] + [1] * 9))
    validation, network, rows = random_slices(4), Constant(), []
    recipe = Recipe(partial(torch.optim.SGD, lr=1.0), Views(), epochs=30, batch_size=10, seed=0)
    hardware = Hardware("cpu", "32-true", 1)
    module = train_network(
        network,
        train,
        validation,
        recipe,
        hardware,
        [Curves(rows.append)],
        tmp_path / "resume.ckpt",
    )
    assert len(network.evaluated) == 30
    assert all(torch.equal(batch, validation.pixels / 255) for batch in network.evaluated)
    assert module.probabilities(train.pixels, 4).numpy() == pytest.approx(0.5, abs=0.01)
    first_loss = (math.log(1 + math.e) + math.log(1 + 1 / math.e)) / 2
    assert rows[0]["train/loss"] == pytest.approx(first_loss)
    assert rows[0]["train/accuracy"] == pytest.approx(0.9)


@given(*(st.integers(1, top) for top in (5, 4, 4, 130, 130)))
def test_the_fast_weight_gradient_is_autograds(batch, channels, filters, height, width):
    generator = torch.Generator().manual_seed(0)
    inputs, gradient = (
        torch.randn(batch, depth, height, width, dtype=torch.float64, generator=generator)
        for depth in (channels, filters)
    )
    expected = nn.grad.conv2d_weight(inputs, (filters, channels, 3, 3), gradient, padding=1)
    torch.testing.assert_close(weight_gradient(inputs, gradient), expected)


@given(*(st.integers(1, top) for top in (7, 5, 5, 9, 9)))
def test_winograds_convolution_and_its_gradients_are_pytorchs(
    batch, channels, filters, rows, columns
):
    generator = torch.Generator().manual_seed(0)
    shapes = [
        (batch, channels, 4 * rows, 4 * columns),
        (filters, channels, 3, 3),
        (batch, filters, 4 * rows, 4 * columns),
    ]
    *given, gradient = (
        torch.randn(shape, generator=generator).requires_grad_() for shape in shapes
    )
    outputs = Winograd.apply(*given), nn.functional.conv2d(*given, padding=1)
    results = ([output, *torch.autograd.grad(output, given, gradient)] for output in outputs)
    for ours, expected in zip(*results, strict=True):
        assert (ours - expected).abs().max() < 2e-5 * expected.abs().max()


@given(st.sampled_from([(1,), (2, 3)]), st.sampled_from([torch.float32, torch.bfloat16]), st.data())
def test_tuned_pooling_shares_a_gradient_among_ties_as_pytorch_does(dims, dtype, data):
    torch.manual_seed(0)
    x = torch.randint(-2, 3, [data.draw(st.integers(1, 9)) for _ in range(4)]).to(dtype)
    x = x.contiguous(memory_format=torch.channels_last).requires_grad_()
    results = []
    for pool in (MeanAndMax(*dims), TunedMeanAndMax(*dims)):
        mean, maximum = pool(x)
        results.append([mean, maximum, *torch.autograd.grad((mean + 3 * maximum).sum(), x)])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("side", "stride", "size", "groups"),
    [(3, 1, 2, 1), (3, 2, 4, 1), (1, 1, 4, 1), (3, 1, 32, 1), (5, 1, 9, 64), (3, 2, 8, 64)],
)
def test_a_tuned_convolution_is_pytorchs_under_bfloat16(side, stride, size, groups):
    torch.manual_seed(0)
    plain = nn.Conv2d(64, 64, side, stride, side // 2, groups=groups, bias=False)
    tuned, x = copy.deepcopy(plain), torch.randn(4, 64, size, size).bfloat16().requires_grad_()
    tune_convolutions(tuned)
    assert type(tuned) is not nn.Conv2d
    results = []
    for layer in (plain, tuned):
        with torch.autocast("cpu", torch.bfloat16):
            output = layer(x)
        results.append([output, *torch.autograd.grad(output.square().sum(), [x, layer.weight])])
    for expected, ours in zip(*results, strict=True):
        assert ours.dtype == expected.dtype
        assert (ours - expected).abs().max() < 0.02 * expected.abs().max()


@pytest.mark.parametrize(
    ("make", "switched"),
    [
        (lambda: ANC(size=64), 11),
        (lambda: timm.create_model("resnet26", in_chans=1, zero_init_last=False), 28),
    ],
)
def test_the_tuned_network_has_the_plain_ones_outputs_and_gradients(make, switched):
    torch.manual_seed(0)
    plain, slices = make().double(), torch.rand(3, 1, 66, 66).double()
    tuned = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    tune_convolutions(tuned)
    tune_pooling(tuned)
    assert sum(isinstance(layer, TunedConv2d) for layer in tuned.modules()) == switched
    results = []
    for network in (plain, tuned):
        logits = network(slices)
        logits.square().sum().backward()
        results.append([logits, {name: value.grad for name, value in network.named_parameters()}])
    torch.testing.assert_close(*results, atol=1e-6, rtol=1e-6)
