"""timm's transformers, and its models that are named by a hub or a folder."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from huggingface_hub import constants
from timm.models._hub import save_for_hf

import anc_lightning.export
from anc_lightning.base.errors import UserError
from anc_lightning.data.dataset import Phantom, load_dataset
from anc_lightning.data.preprocessing import Crop
from anc_lightning.explain.layers import choose_gradcam
from anc_lightning.inference import load_model
from anc_lightning.sweep.examination import examine
from anc_lightning.sweep.parts import make_network
from tests.conftest import tiny
from tests.sweep.test_configs import compose

PRETRAINED = ["model=timm", "protocol.from_scratch=[]"]

# Stops each look-up or connection before it is made, unless it stays on this machine.
NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", "::1"):
        with open("attempts", "a") as file:
            print(host, file=file)
        raise OSError("no network in this test")

sys.addaudithook(refuse)
"""


def cache_model(repository, network, **options):
    """Leave random weights where a download would."""
    folder, commit = Path("hub", f"models--{repository.replace('/', '--')}"), "0" * 40
    save_for_hf(network, folder / "snapshots" / commit, safe_serialization=True, **options)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(commit)


@pytest.mark.parametrize(
    ("name", "size", "side"),
    [
        ("vit_small_patch14_dinov2", 64, 70),
        ("test_vit", 64, None),
        ("test_vit", 40, 48),
        ("test_convnext", 66, 68),
        ("test_resnet", 66, None),
    ],
)
def test_patches_cover_every_row_and_column(name, size, side):
    settings = compose("model=timm", f"model.name={name}", f"protocol.size={size}")
    settings = examine(settings, SimpleNamespace(classes="ab"))
    assert settings.model.findings.ablated.network.get("_resize_") == side
    slices = torch.rand(1, 1, size, size, requires_grad=True)
    make_network(settings, 2).eval()(slices)[0, 0].backward()
    assert slices.grad[0, 0].any(0).all()
    assert slices.grad[0, 0].any(1).all()


def test_a_hub_model_keeps_its_name_and_its_export_stands_alone(train, command, monkeypatch):
    cache_model("lab/ct", timm.create_model("test_vit", depth=1), model_args={"depth": 1})
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", "hub")
    out = train(*PRETRAINED, "model.name=hf-hub:lab/ct", "protocol.size=40").out
    assert "timm:hf-hub:lab/ct:" in out
    Path("hub").rename("gone")
    assert command(anc_lightning.export.main, "study", "--out", "export").status == 0
    stored = pd.read_csv(next(Path("study/fits").rglob("predictions.csv")))
    pixels = load_dataset(Phantom(12, 2, 0), 40, Crop(), None, Path("cache")).pixels
    given = load_model("export").probabilities(pixels[stored["slice"]])
    assert np.allclose(given, stored[["p0", "p1"]], atol=1e-5)


@pytest.mark.slow
def test_new_weights_in_a_folder_make_a_new_method(train):
    for _ in range(2):
        save_for_hf(timm.create_model("test_resnet"), "secret/ct", safe_serialization=True)
        out = train(*PRETRAINED, "model.name=local-dir:secret/ct").out
        assert "0 finished" in out
        assert "secret" not in out


@pytest.fixture
def swin():
    """Its attention matrices have 16 x 16 entries, as its first maps have positions."""
    shape = {"window_size": 4, "embed_dim": 8, "depths": (1, 1), "num_heads": (1, 2)}
    network = timm.models.SwinTransformer(64, in_chans=1, num_classes=2, **shape).eval()
    for layer in network.modules():
        layer.fused_attn = False
    return network


def test_no_layer_of_swins_attention_is_drawn_or_suggested(swin):
    for size in (64, 16):  # with many windows, and with one
        swin.set_input_size((size, size), window_size=4)
        for name in [name for name, _ in swin.named_modules() if "blocks.0.attn" in name]:
            with pytest.raises(UserError, match="gives no feature maps") as refusal:
                choose_gradcam(swin, [], size, name)
            assert "attn" not in str(refusal.value).partition("maps.")[2]


def test_swins_heatmap_is_of_its_channels_last_maps(swin):
    slices, gradcam = torch.rand(2, 1, 64, 64), choose_gradcam(swin, [], 64)
    maps = swin.forward_features(slices)
    (gradient,) = torch.autograd.grad(swin.forward_head(maps)[:, 1].sum(), maps)
    coarse = (gradient.mean((1, 2), keepdim=True) * maps).sum(3).relu()[:, None]
    expected = torch.nn.functional.interpolate(coarse, 64, mode="bicubic")[:, 0].relu()
    heat = gradcam(swin, slices, torch.tensor([1, 1])).heat
    torch.testing.assert_close(heat, expected / expected.amax((1, 2), keepdim=True))


@pytest.mark.slow
def test_a_stored_layer_without_maps_does_not_cost_the_predictions(train, pictures):
    train("model=timm", "model.name=test_vit")
    (file,) = Path("study").rglob("fit.json")
    record = json.loads(file.read_text())
    record["config"]["gradcam"]["layer"] = "backbone.blocks.0.attn.attn_drop"
    file.write_text(json.dumps(record))
    assert len(load_model("study").predict(pictures())) == 12


@pytest.mark.slow
def test_no_offline_command_opens_a_socket(pictures):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(NO_NETWORK)
    cache_model("timm/test_resnet.r160_in1k", timm.create_model("test_resnet"))
    cache_model("lab/ct", timm.create_model("test_resnet"))
    # Without the switches that would make this pass, and the proxies that would hide a call.
    hidden = ("NO_ALBUMENTATIONS", "HF_", "WANDB_")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(hidden)}
    environment = {k: v for k, v in kept.items() if "proxy" not in k.lower()} | {
        "PYTHONPATH": os.pathsep.join(
            [str(Path("site").resolve()), str(Path(__file__).parents[2])]
        ),
        "HF_HOME": str(Path.cwd()),
    }
    names, method = "model.name=test_resnet,hf-hub:lab/ct", ["--method", "timm:hf-hub:lab/ct"]
    for arguments in [
        ["train", *tiny(["augmentation=albumentations", "logger.mode=offline"])],
        ["train", "-m", *tiny([*PRETRAINED, names, "logger.mode=offline"])],
        ["audit", *tiny([])],
        ["report", "study"],
        ["export", "study", *method, "--out", "export"],
        ["predict", "export", pictures(count=1), "--heatmaps", "--out", "results"],
    ]:
        command = [sys.executable, "-m", "anc_lightning", *arguments]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert not Path("attempts").exists(), (arguments, Path("attempts").read_text())
        assert result.returncode == 0, result.stderr
