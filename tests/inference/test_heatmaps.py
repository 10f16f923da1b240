from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from anc_lightning.explain.gradcam import Explained, GradCam

ANC = ("--method", "anc")
SCORES = ["pointing", "energy", "iou"]


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array.astype(np.uint8)).save(path)


@pytest.fixture
def heat_on_the_brightest(monkeypatch):
    def explain(self, network, slices, classes):
        logits = torch.tensor([[1.0, 0.0]]).expand(len(slices), 2)
        return Explained((slices[:, 0] > 0.75).float(), logits)

    monkeypatch.setattr(GradCam, "__call__", explain)


@pytest.mark.usefixtures("heat_on_the_brightest")
def test_heat_lands_on_the_original_image_where_it_belongs(trained, predict):
    image = np.zeros((70, 150))
    image[12:24, 104:128] = 255
    save("new/a.png", image)
    save("masks/A_mask.bmp", image)
    (file,) = predict(trained.study, "new", *ANC, "--heatmaps").slices.heatmap
    drawn = np.asarray(Image.open(Path("out", file)), int)
    tint = drawn[..., 0] - drawn[..., 2] > 60
    assert tint.shape == image.shape
    # To within half of one of the 32 pixels that the network sees.
    assert np.allclose(np.argwhere(tint).mean(0), np.argwhere(image).mean(0), atol=2.1)

    predict(trained.study, "new", *ANC, "--masks", "masks", out="scored")
    scores = pd.read_csv("scored/explanations.csv", index_col="explainer")
    assert scores.index.tolist() == ["gradcam", "random", "centre"]
    assert (scores.pointing.gradcam, scores.pointing.centre) == (1, 0)
    assert scores.iou.gradcam > 0.7


@pytest.mark.usefixtures("heat_on_the_brightest")
@pytest.mark.parametrize("kind", ["volume", "series"])
def test_a_volumes_mask_is_matched_slice_by_slice(trained, predict, chest, nifti, series, kind):
    volume, mask = np.full((3, 40, 48), -900, np.int16), np.zeros((3, 40, 48), np.uint8)
    for number in range(3):
        spot = (number, slice(4 + 9 * number, 12 + 9 * number), slice(14, 24))
        volume[spot], mask[spot] = 50, 1
    scan = nifti("scan.nii", volume) if kind == "volume" else series("scan", volume)
    Path("list.csv").write_text(f"path,mask\n{scan},{nifti('drawn.nii.gz', mask, 'SAR')}\n")
    predict(trained.study, "list.csv", *ANC)
    scores = pd.read_csv("out/explanations.csv", index_col="explainer")
    assert (scores.slices.gradcam, scores.pointing.gradcam) == (3, 1)


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ({"other.png": (48, 60)}, "is named like an input"),
        ({"1.png": (48, 60)}, "could be that of"),
        ({"x/1.png": (48, 60), "x/1_seg.png": (48, 60)}, "Keep one"),
        ({"y/1.png": (60, 48)}, "is 48 x 60, and its slice"),
    ],
)
def test_a_mask_that_does_not_fit_is_never_scored(trained, predict, masks, message):
    for name in ("x/1.png", "y/1.png"):
        save(f"new/{name}", np.eye(48, 60) * 255)
    for name, shape in masks.items():
        save(f"drawn/{name}", np.ones(shape))
    assert message in predict(trained.study, "new", *ANC, "--masks", "drawn", status=1).err


def test_a_studys_slice_is_explained_only_by_the_fold_that_held_it_out(train, pictures, predict):
    rows = ["path,label,patient,mask"]
    for number, file in enumerate(sorted(pictures(per_patient=1).rglob("*.png"))):
        save(mask := f"drawn/{number}.png", np.tri(48, 60, number) * (number < 8))
        rows.append(f"{file},{file.parts[-3]},{number},{mask}")
    Path("list.csv").write_text("\n".join(rows))
    train(
        "-m", "dataset=custom", "dataset.path=list.csv", "dataset.crop=3", "protocol.validation=0"
    )
    reported = pd.read_csv("study/report/explanations.csv")
    assert reported.slices.tolist() == [8] * 3
    assert reported.energy[0] > 0

    both = predict("study", "list.csv", "--heatmaps").slices
    assert np.allclose(pd.read_csv("out/explanations.csv")[SCORES], reported[SCORES], atol=1e-4)
    alone = predict("study", "list.csv", "--heatmaps", "--fold", 1, out="alone").slices
    for file, seen in zip(both.heatmap, alone.seen, strict=True):
        is_same = Path("out", file).read_bytes() == Path("alone", file).read_bytes()
        assert is_same == (seen == "")
    held_out = alone.query("seen == '' and patient < 8")
    assert pd.read_csv("alone/explanations.csv").slices[0] == len(held_out)


def test_a_layer_can_be_chosen_and_attention_drawn_beside_it(trained, predict):
    image = trained.scans / "COVID/patient-COVID-0/img0.png"
    usual = predict(trained.study, image, *ANC, "--attention")
    chosen = predict(trained.study, image, *ANC, "--heatmaps", "--layer", "blocks.1", out="chosen")
    assert "at blocks.1" in chosen.out
    assert chosen.slices.p_COVID[0] == pytest.approx(usual.slices.p_COVID[0])
    file = usual.slices.heatmap[0]
    assert Path("out", file).read_bytes() != Path("chosen", file).read_bytes()
    assert Image.open("out/heatmaps/00000-img0-attention.png").width > 6 * 176
