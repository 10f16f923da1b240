import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    "sweep",
    "reporting",
    "auditing",
    "inference",
    "training",
    "explain",
    "study",
    "evaluation",
    "models",
    "data",
    "base",
]


@pytest.mark.slow
def test_the_wheel_runs_the_ablation_from_any_folder(start_train, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").iterdir())) as wheel:
        wheel.extractall("site")
    assert Path("site/hydra_plugins/anc_sweeper.py").exists()
    # This proves that the run below takes its configs from the wheel.
    experiments = Path("site/anc_lightning/conf/experiment")
    (experiments / "ablation_na.yaml").rename(experiments / "from_wheel.yaml")

    process = start_train("+experiment=from_wheel", PYTHONPATH=str(tmp_path / "site"))
    out, err = process.communicate()
    assert (process.returncode, err) == (0, "")
    assert "Table 7" in out


@pytest.mark.parametrize(
    "arguments", [["--help"], ["+experiment=ablation_na", "+protocol.epoch=1"]]
)
def test_help_and_typos_need_no_heavy_imports(arguments):
    result = subprocess.run(
        [sys.executable, "-m", "anc_lightning", "train", *arguments],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "epochs" in result.stdout + result.stderr.splitlines()[-1]
    assert imported & {"hydra", "torch", "numpy", "pandas"} == {"hydra"}


def test_every_folder_has_its_place_among_the_layers():
    folders = {file.parent.name for file in ROOT.glob("anc_lightning/*/__init__.py")}
    assert folders - {"conf"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down_and_only_sweep_knows_hydra(layer):
    commands = [file.stem for file in ROOT.glob("anc_lightning/[a-z]*.py")]
    above = [f"anc_lightning.{name}." for name in commands + LAYERS[: LAYERS.index(layer)]]
    banned = tuple(above + ["hydra.", "omegaconf."] * (layer != "sweep"))
    for file in (ROOT / "anc_lightning" / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    assert not f"{prefix}{alias.name}.".startswith(banned), file
