import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import anc_lightning.__main__
from anc_lightning.sweep.datasets import forget_dataset
from tests.conftest import tiny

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


def test_the_example_of_indicators_gives_the_figure_in_its_comment():
    (example,) = blocks("statistics.md", "python")
    setup, call = example.strip().rsplit("\n", 1)
    exec(setup, names := {})
    assert eval(call, names) == pytest.approx(float(call.split("#")[1]), abs=5e-4)


@pytest.fixture
def run_as_written(command):
    """Run a page's line, with tiny settings where it has none of its own."""

    def run(line):
        _, name, *arguments = shlex.split(line, comments=True)
        if name in ("train", "audit"):
            options = [item for item in arguments if item.startswith("-")]
            overrides = tiny([item for item in arguments if item not in options])
            arguments = options + [item for item in overrides if item != "study=study"]
            if "fold=0,1,2" in arguments:
                arguments += ["protocol.runs=2", "protocol.folds=3"]
        forget_dataset()
        result = command(anc_lightning.__main__.main, name, *arguments)
        assert result.status == 0, result.err
        return result.out

    return run


@pytest.mark.parametrize(
    ("page", "outputs"),
    [
        ("sweeps.md", ["1 fit", "6 fits", "lr=0.0001", "Table 7"]),
        ("audit.md", ["audit/index.html", "Table L"]),
        ("data.md", ["Table 5"]),
    ],
)
def test_short_commands_do_what_they_say(run_as_written, pictures, page, outputs):
    pictures(count=8, per_patient=2)
    lines = "".join(blocks(page, "sh")).splitlines()
    for line, output in zip(lines, outputs, strict=True):
        assert output in run_as_written(line)


def test_the_report_is_rebuilt_as_the_page_says(train, run_as_written):
    train("-m", "study=runs/phantom-demo", "model=anc,resnet18")
    report = Path("runs/phantom-demo/report")
    again, against, share = blocks("report.md", "sh")[0].splitlines()
    run_as_written(again)
    assert (report / "fig15-heatmaps.png").exists()
    run_as_written(against)
    assert pd.read_csv(report / "comparisons.csv").against.tolist() == ["resnet18"]
    run_as_written(share)
    assert not (report / "fig15-heatmaps.png").exists()


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md", *DOCS.parent.glob("exp*/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in slugs, f"{page.name} links to {file}#{anchor}"


def test_a_pipeline_of_ones_own_runs_from_its_folder(train):
    Path("my-conf/augmentation").mkdir(parents=True)
    Path("my-conf/augmentation/blur.yaml").write_text(*blocks("sweeps.md", "yaml"))
    assert "anc[augmentation=blur]" in train("--config-dir", "my-conf", "augmentation=blur").out


@pytest.mark.slow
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
