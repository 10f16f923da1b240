import os
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from safetensors.torch import load_file
from torchvision.transforms.functional import normalize

from anc_lightning.inference import load_model
from anc_lightning.models.anc_plus import ANCPlus
from anc_lightning.models.covnet import COVNet
from anc_lightning.models.dcnn_sp import DCNNSP, StochasticPool
from anc_lightning.models.googlenet_cod import GoogLeNetCOD
from anc_lightning.models.resnet18 import ResNet18
from anc_lightning.models.timm_classifier import TimmClassifier


def as_imagenet(slices):
    return normalize(slices.repeat(1, 3, 1, 1), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def test_stochastic_pooling_draws_in_proportion_and_evaluates_the_expectation():
    torch.manual_seed(0)
    window = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    pool = StochasticPool()
    drawn = pool(window.expand(20_000, 1, 2, 2))
    shares = [(drawn == value).float().mean().item() for value in (1, 2, 3, 4)]
    assert shares == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)
    drawn.mean().backward()
    assert window.grad.flatten().tolist() == pytest.approx(shares, abs=1e-4)
    assert pool.eval()(window[None, None]).item() == pytest.approx(30 / 10)
    assert pool(torch.zeros(1, 1, 2, 2)).item() == 0


@pytest.mark.parametrize("size", [32, 45, 100, 256])
@pytest.mark.parametrize("training", [True, False])
def test_dcnn_sp_takes_any_size(size, training):
    network = DCNNSP(3, size).train(training)
    assert network(torch.rand(2, 1, size, size)).shape == (2, 3)
    assert sum(weights.numel() for weights in network.parameters()) < 1e6


def test_covnet_takes_each_features_maximum_over_a_scan():
    network, scan = COVNet(2, 32, pretrained=False).eval(), torch.rand(1, 3, 32, 32)
    features = torch.cat([network.encoder(scan[:, [number]]) for number in range(3)])
    torch.testing.assert_close(network(scan)[0], network.output(features.amax(0)))


def test_googlenet_loads_torchvisions_weights_and_feeds_them_as_it_does(monkeypatch):
    # Random weights stand in for the download, where torchvision would cache it.
    original = torchvision.models.GoogLeNet(transform_input=True, init_weights=False)
    original(torch.rand(2, 3, 64, 64))
    original.eval()
    monkeypatch.setenv("TORCH_HOME", "home")
    Path("home/hub/checkpoints").mkdir(parents=True)
    name = Path(torchvision.models.GoogLeNet_Weights.IMAGENET1K_V1.url).name
    torch.save(original.state_dict(), f"home/hub/checkpoints/{name}")

    ours, slices, stems = GoogLeNetCOD().eval(), torch.rand(2, 1, 64, 64), []
    for network in (original, ours.backbone):
        network.inception3a.register_forward_hook(lambda _, __, output: stems.append(output))
    original(as_imagenet(slices))
    assert ours(slices).shape == (2, 2)
    torch.testing.assert_close(*stems)


@pytest.mark.skipif("ANC_TEST_DOWNLOADS" not in os.environ, reason="ANC_TEST_DOWNLOADS is not set")
def test_resnet_gives_the_features_of_timms_pretrained_one():
    slices = torch.rand(2, 1, 64, 64)
    expected = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    torch.testing.assert_close(ResNet18(0, 64).eval()(slices), expected(as_imagenet(slices)))


def test_a_transformer_is_built_for_the_protocols_size():
    network = TimmClassifier("vit_tiny_patch16_224", 3, 48, pretrained=False)
    assert network(torch.rand(2, 1, 48, 48)).shape == (2, 3)


def test_anc_plus_starts_as_its_backbone_and_gives_a_mirror_image_the_same_answer():
    network = ANCPlus(3, 64, backbone="test_efficientnet", pretrained=False, mirrored=False).eval()
    torch.nn.init.normal_(network.backbone.classifier.weight)
    slices = torch.rand(2, 1, 64, 64)
    plain = [TimmClassifier.forward(network, view) for view in (slices, slices.flip(-1))]
    assert not torch.allclose(*plain)
    torch.testing.assert_close(network(slices), plain[0])
    network.mirrored = True
    torch.testing.assert_close(network(slices.flip(-1)), sum(plain) / 2)


@pytest.mark.skipif("ANC_TEST_DOWNLOADS" not in os.environ, reason="ANC_TEST_DOWNLOADS is not set")
def test_anc_plus_trains_only_its_later_layers_and_loads_without_a_download(train, monkeypatch):
    train("model=anc_plus", "protocol.from_scratch=[]", "protocol.epochs=3")
    (file,) = Path("study").rglob("weights.safetensors")
    weights = load_file(file)
    start = timm.create_model("efficientnet_b0.ra_in1k", pretrained=True).state_dict()
    for name in start:
        if name.startswith(("conv_stem", "bn1", "blocks.0", "blocks.1")):
            assert torch.equal(weights[f"backbone.{name}"], start[name]), name
    assert not torch.equal(weights["backbone.conv_head.weight"], start["conv_head.weight"])
    assert weights["attention.spatial_attention.conv.weight"].any()
    monkeypatch.setattr(timm.models._builder, "load_pretrained", None)
    assert load_model("study").has_heatmaps
