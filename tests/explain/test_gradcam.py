import numpy as np
import pytest
import torch
from torch.nn import functional

from anc_lightning.data.phantom import draw_patient
from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.evaluation.localisation import score_explainers
from anc_lightning.explain.attention import attention_maps
from anc_lightning.explain.gradcam import GradCam
from anc_lightning.explain.layers import choose_gradcam
from anc_lightning.inference import load_model
from anc_lightning.models import ANC
from anc_lightning.models.timm_classifier import TimmClassifier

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


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("resnet18", "backbone.layer4"),
        ("mobilenetv3_small_050", "backbone.blocks"),
        ("convnext_atto", "backbone.norm_pre"),
        ("test_vit", None),
    ],
)
def test_a_convolutional_network_needs_no_list_of_layers(name, layer):
    network = TimmClassifier(name, 2, 224, pretrained=False).eval()
    found = choose_gradcam(network, [], 224)
    assert found == (layer and GradCam(layer, False))
    if found:
        slices = torch.rand(1, 1, 224, 224).expand(2, -1, -1, -1)
        assert found(network, slices, torch.tensor([0, 1])).heat.max() == 1


def test_attention_maps_are_the_weights_that_the_network_applies():
    network, slices = ANC(size=64).eval(), torch.rand(2, 1, 64, 64)
    with torch.no_grad():
        before = network.blocks[0][:2](2 * slices - 1)
        applied = network.blocks[0](2 * slices - 1).sum(1) / before.sum(1)
    maps = attention_maps(network, slices)
    assert maps.shape == (2, 5, 64, 64)
    torch.testing.assert_close(
        maps[:, :1], functional.interpolate(applied[:, None], 64, mode="bilinear")
    )


@pytest.mark.slow
def test_heat_finds_the_phantoms_lesions_until_the_weights_are_randomised(train):
    narrow = ["model.network.widths=[16,16,16]", "model.network.repeats=[1,1,1]"]
    settings = [
        "dataset.patients=160",
        "dataset.slices=2",
        "protocol.epochs=30",
        "protocol.folds=4",
    ]
    train("-m", *narrow, *settings, "model.cam_layers=[]", "model.optimizer.lr=0.005")
    networks = load_model("study").networks
    images, masks = (
        np.concatenate(part)
        for part in zip(*(draw_patient(7, n, 2, True) for n in range(15)), strict=True)
    )
    slices = (
        torch.from_numpy(np.stack([preprocess(i, 32, Crop(), "") for i in images]))[:, None] / 255
    )

    def explain(network):
        heat = networks.gradcam(
            network, slices, torch.zeros(len(slices), dtype=torch.long)
        ).heat.numpy()
        pairs = zip(heat, masks, strict=True)
        return heat.ravel(), np.mean([score_explainers(*pair, Crop(), "0")[0, 0] for pair in pairs])

    learnt, pointing = zip(*map(explain, networks.members), strict=True)
    torch.manual_seed(0)
    for layer in torch.nn.ModuleList(networks.members).modules():
        getattr(layer, "reset_parameters", lambda: None)()
    random, random_pointing = zip(*map(explain, networks.members), strict=True)
    # Means of four fits: one alone points anywhere from 0.3 to 1, as its rounding falls.
    assert np.mean(pointing) > 0.35
    assert np.mean(random_pointing) < 0.1
    assert abs(np.corrcoef(np.ravel(learnt), np.ravel(random))[0, 1]) < 0.3
