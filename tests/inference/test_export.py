import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from hydra.utils import instantiate

from anc_lightning.base.source import source_digest
from anc_lightning.data import load_slices
from anc_lightning.models.building import build, foreign_targets, without_download

ANC = ("--method", "anc")


def test_an_export_stands_alone_in_onnx_too_and_names_nobody(trained, export, predict):
    shutil.copytree(trained.study, "study")
    export("study", *ANC, "--onnx")
    expected = predict("study", trained.scans, *ANC, out="before").slices
    shutil.rmtree("study")
    result = predict(Path("export").rename("moved"), trained.scans)
    pd.testing.assert_frame_equal(result.slices, expected)

    index = json.loads(Path("moved/model.json").read_text())
    slices = np.stack([load_slices(path, index["size"], index["crop"]) for path in expected.path])
    session = onnxruntime.InferenceSession("moved/model.onnx")
    (given,) = session.run(["probabilities"], {"slices": slices / np.float32(255)})
    assert np.allclose(given, expected[[f"p_{name}" for name in index["classes"]]], atol=1e-5)

    for file in filter(Path.is_file, Path("moved").rglob("*")):
        for private in ("secret", "patient-COVID", "img0", "site-packages", "anc_lightning/"):
            assert private.encode() not in file.read_bytes(), file
    card = Path("moved/MODEL_CARD.md").read_text()
    summary = pd.read_csv(trained.study / "report/summary.csv").query("method == 'anc'")
    auc = summary.set_index("indicator").loc["auc"]
    assert f"| AUC | {auc['mean']:.1f} ({auc.low:.1f} to {auc.high:.1f}) |" in card
    assert "research use only" in card
    assert "24 slices of 8 patients" in card


def test_an_export_of_one_fold_says_that_it_cannot_check_patients(trained, export, predict):
    export(trained.study, *ANC, "--fold", 1)
    result = predict("export", trained.scans)
    assert "cannot check patients" in result.out
    assert set(pd.read_csv("out/summary.csv").n) == {12}


def test_the_card_repeats_the_audits_warnings(train, pictures, export):
    root = pictures(per_patient=1)
    shutil.copy(root / "COVID/patient-COVID-0/img0.png", root / "Normal/patient-Normal-0/copy.png")
    train("model=rbfnn", "dataset=custom", f"dataset.path={root}")
    export("study")
    card = Path("export/MODEL_CARD.md").read_text()
    assert "Copies of one picture under different labels" in card
    assert "Not measured" in card


def test_python_predicts_without_lightning_hydra_or_a_change_to_the_process(trained, export):
    export(trained.study, *ANC)
    script = f"""
import sys, torch
state = torch.get_rng_state()
from anc_lightning.inference import load_model
table = load_model("export").predict({str(trained.scans)!r})
assert len(table) == 24 and torch.equal(state, torch.get_rng_state())
assert not {{"pytorch_lightning", "lightning_fabric", "hydra", "omegaconf"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("method", ["anc", "rbfnn"])
def test_each_truncated_or_missing_file_is_named(trained, export, predict, method):
    export(trained.study, "--method", method, "--fold", 0)
    files = [Path("export/model.json"), *Path("export/members/fold0").iterdir()]
    assert len(files) == 4
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 2])
        (line,) = predict("export", trained.scans, status=1).err.splitlines()
        assert f"{file} is missing or damaged" in line
        file.unlink()
        assert file.name in predict("export", trained.scans, status=1).err
        file.write_bytes(content)


def edit_index(**changes):
    file = Path("export/model.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_newer_format_and_a_used_folder_are_refused(trained, export, predict):
    export(trained.study, *ANC)
    assert "--overwrite" in export(trained.study, "--method", "rbfnn", status=1).err
    edit_index(format=2)
    assert "Upgrade anc-lightning" in predict("export", trained.scans, status=1).err


def test_code_of_ones_own_runs_only_with_trust(train, export, predict, pictures, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("own_network.py").write_text("from anc_lightning.models import ANC\nclass Own(ANC): ...")
    train("model.network._target_=own_network.Own")
    assert "names own_network.Own" in export("study", status=1).err
    export("study", "--trust")
    assert "--trust" in predict("export", pictures(), status=1).err
    assert len(predict("export", "scans", "--trust").slices) == 12
    assert "trust=True" in Path("export/MODEL_CARD.md").read_text()

    edit_index(network={"_target_": "os.mkdir", "_args_": ["ran"]})
    assert "names os.mkdir" in predict("export", "scans", out="other", status=1).err
    assert not Path("ran").exists()


def test_weights_never_run_through_edited_code_unasked(
    train, export, predict, pictures, monkeypatch
):
    def write(code):
        Path("edited.py").write_text(
            f"from anc_lightning.models import ANC\nclass Own(ANC): {code}"
        )
        source_digest.cache_clear()

    monkeypatch.syspath_prepend(Path.cwd())
    write("pass")
    train("model.network._target_=edited.Own")
    write("pass  # a comment changes nothing")
    export("study", "--trust")
    write("forward = lambda self, x: -ANC.forward(self, x)")
    for model in ("study", "export"):
        assert "edited, or code that it" in predict(model, pictures(), "--trust", status=1).err
    assert "--edited" in export("study", "--trust", out="other", status=1).err
    predict("export", "scans", "--trust", "--edited")


def test_a_model_of_the_phantom_says_so_wherever_it_goes(train, export, predict, pictures):
    train("model=rbfnn")
    export("study")
    assert "training slices are synthetic" in predict("export", pictures()).out


@pytest.mark.parametrize(
    ("name", "is_foreign"),
    [
        ("anc_lightning.models.ANC", False),
        ("torch.nn.Conv2d", False),
        ("anc_lightning.models.wavelets.np.load", True),
        ("anc_lightning.models.building.build", True),
        ("timm.models.load_checkpoint", True),
    ],
)
def test_only_model_classes_are_trusted_however_deep_they_lie(name, is_foreign):
    config = {"_target_": "torch.nn.Sequential", "_args_": [{"inner": {"_target_": name}}]}
    assert list(foreign_targets(config)) == [name] * is_foreign


def test_a_network_is_built_as_hydra_would():
    layers = [{"_target_": "torch.nn.Conv2d", "_args_": [1, 4], "kernel_size": [3, 5]}]
    config = {"_target_": "torch.nn.Sequential", "_args_": [*layers, {"_target_": "torch.nn.ReLU"}]}
    assert repr(build(config)) == repr(instantiate(config, _convert_="all"))
    assert isinstance(build(layers[0] | {"_partial_": True})(), torch.nn.Conv2d)


def test_a_saved_network_never_asks_for_the_weights_that_it_has_by_default():
    assert (
        without_download({"_target_": "anc_lightning.models.covnet.COVNet"})["pretrained"] is False
    )
    assert "pretrained" not in without_download({"_target_": "anc_lightning.models.ANC"})
