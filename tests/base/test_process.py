import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from anc_lightning.__main__ import COMMANDS

POOLS = ("OMP_WAIT_POLICY", "OPENBLAS_THREAD_TIMEOUT")
# Ends the process at its first import of a library with a thread pool, or of an argument parser.
WATCH = f"""
import json, os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] in ("numpy", "torch", "hydra", "difflib"):
        print(json.dumps([os.environ.get(name) for name in {POOLS}]), flush=True)
        os._exit(0)

sys.addaudithook(watch)
"""


def python(*arguments, **variables):
    own = {name: value for name, value in os.environ.items() if name not in POOLS}
    own["PYTHONPATH"] = os.pathsep.join([".", str(Path(__file__).parents[2])])
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=own | variables, capture_output=True, text=True, check=True)


def first_seen(*arguments, **variables):
    Path("sitecustomize.py").write_text(WATCH)
    return json.loads(python(*arguments, **variables).stdout)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_lets_idle_threads_sleep_before_any_pool_loads(name):
    anc = "from anc_lightning.__main__ import main; main()"
    assert first_seen("-c", anc, name, "x") == ["PASSIVE", "4"]
    assert first_seen("-m", f"anc_lightning.{name}", "x") == ["PASSIVE", "4"]


def test_the_users_own_wait_policy_wins():
    assert first_seen("-umanc_lightning.train", OMP_WAIT_POLICY="ACTIVE") == ["ACTIVE", "4"]


def test_importing_the_package_changes_nothing_even_under_dash_m():
    Path("tool").mkdir()
    Path("tool/__init__.py").write_text("import anc_lightning.train")
    assert first_seen("-m", "tool.run", "anc_lightning") == [None, None]
    assert first_seen("-c", "import anc_lightning.report") == [None, None]


def test_a_log_that_lacks_a_letter_does_not_end_the_command():
    code = "from anc_lightning.base.process import *; prepare_process(); print('\\u80ba')"
    assert python("-c", code, PYTHONIOENCODING="cp1252").stdout == "\\u80ba\n"


@pytest.mark.parametrize("first", ["dicom", pytest.param("nifti", marks=pytest.mark.slow)])
def test_a_folder_named_dl_does_not_break_the_readers(first):
    import nibabel
    import numpy as np
    from pydicom.data import get_testdata_file

    Path("dl").mkdir()
    nibabel.save(nibabel.Nifti1Image(np.zeros((40, 40, 3), np.int16), np.eye(4)), "scan.nii")
    file = get_testdata_file("CT_small.dcm", download=False) if first == "dicom" else "scan.nii"
    code = (
        "import pathlib, sys; from anc_lightning.data.readers import open_frames\n"
        "open_frames(pathlib.Path(sys.argv[1]))(0)\n"
        "import dl, pydicom.pixels.decoders as own; print(own.JPEGLosslessDecoder.is_available)"
    )
    assert python("-c", code, file).stdout == "True\n"
