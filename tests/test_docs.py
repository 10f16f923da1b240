import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import anc_lightning.__main__

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "result", "shape"),
    [
        ("data.md", "masks", (4, 256, 256)),
        ("data.md", "views", (542, 256, 256)),
        ("method.md", "logits", (4, 2)),
    ],
)
def test_python_examples_give_what_they_say(page, result, shape):
    Image.fromarray(np.eye(40, dtype=np.uint8)).save("slice.png")
    (example,) = (block for block in blocks(page, "python") if result in block)
    names = {}
    exec(example, names)
    assert names[result].shape == shape


def test_a_pipeline_of_ones_own_runs_from_its_folder(train):
    Path("my-conf/augmentation").mkdir(parents=True)
    Path("my-conf/augmentation/blur.yaml").write_text(*blocks("sweeps.md", "yaml"))
    assert "anc[augmentation=blur]" in train("--config-dir", "my-conf", "augmentation=blur").out


def test_a_network_and_an_estimator_of_ones_own_join_table_8(train):
    Path("my_models.py").write_text(*blocks("models.md", "python"))
    Path("my-conf/model").mkdir(parents=True)
    for name, config in zip(["tiny", "boosted"], blocks("models.md", "yaml"), strict=True):
        Path(f"my-conf/model/{name}.yaml").write_text(config)
    small = ["protocol.size=32", "protocol.epochs=1", "protocol.folds=2", "dataset.patients=12"]
    train("-m", *small, "dataset.slices=4")
    command = [Path(sys.executable).with_name("anc"), *blocks("models.md", "sh")[-1].split()[1:]]
    subprocess.run([*command, *small, "study=study"], check=True, capture_output=True)
    tests = pd.read_csv("study/report/comparisons.csv").set_index("method")
    assert tests.against.to_dict() == {"tiny": "anc", "boosted": "anc"}
    assert "Tiny CNN" in Path("study/report/index.html").read_text()


def test_a_model_is_exported_and_used_as_the_page_says(train, command, pictures):
    train("-m", "study=runs/custom-quick", "protocol.size=64", "model.network.repeats=[1,1,1,1,1]")
    pictures("new-scans", count=2)
    Path("slice.png").write_bytes(Path("new-scans/COVID/img0.png").read_bytes())
    label = "anc[network.repeats=[1,1,1,1,1]]"
    for line in blocks("predict.md", "sh")[0].replace("method anc", f"method {label}").splitlines():
        assert command(anc_lightning.__main__.main, *line.split()[1:]).status == 0
    names = {}
    for example in blocks("predict.md", "python"):
        exec(example, names)
    expected = pd.read_csv("more-results/predictions.csv").p_COVID
    assert names["table"].p_COVID.tolist() == pytest.approx(expected.tolist())
    assert names["probabilities"][0, 0] == pytest.approx(expected[0], abs=1e-5)
