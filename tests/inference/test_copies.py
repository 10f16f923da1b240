"""Training slices that were saved again, and ids that several inputs use."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from anc_lightning.data.phantom import draw_patient
from anc_lightning.inference import load_model

RELEASED = Path(__file__).parents[1] / "stored/format-1"
RBFNN = ("--method", "rbfnn")


def save(path, patient, seed=0, size=None, slices=2, **options):
    image = Image.fromarray(draw_patient(seed, patient, slices, patient % 2 == 0)[0][0])
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.resize(size or image.size).save(path, **options)


def copies_and_others():
    """Of the phantom's first patients, then of other people."""
    save("new/COVID/a/1.jpg", 0, quality=75)
    save("new/Normal/b/1.jpg", 1, quality=40, size=(150, 120))
    save("new/COVID/c/1.tif", 2, size=(400, 400))
    save("new/COVID/c/2.png", 0, seed=7)
    for patient in range(6):
        save(f"new/{['COVID', 'Normal'][patient % 2]}/other{patient}/1.jpg", patient, seed=9)
    marks = dict.fromkeys(["COVID/a/1.jpg", "Normal/b/1.jpg", "COVID/c/1.tif"], "trained on")
    return {f"new/{path}": mark for path, mark in marks.items()} | {
        "new/COVID/c/2.png": "patient trained on"
    }


def marks(result):
    return result.slices.query("seen != ''").set_index("path").seen.to_dict()


@pytest.mark.parametrize("has_hashes", [True, False])
def test_copies_count_in_no_indicator_whatever_the_crop(train, predict, export, has_hashes):
    settings = ["dataset.patients=8", "dataset.crop=[4,30,20,0]", "protocol.size=64"]
    train("-m", "model=rbfnn", "protocol.validation=0", *settings)
    if not has_hashes:
        next(Path("study").glob("datasets/*/hashes.safetensors")).unlink()
    expected = copies_and_others()
    export("study")
    for model in ("study", "export"):
        result = predict(model, "new", "--overwrite")
        assert marks(result) == expected
        assert set(pd.read_csv("out/summary.csv").n) == {6}
        assert "cannot check for copies" not in result.out
    assert Path("export/hashes.safetensors").stat().st_size < 16 * 80 + 2500


def test_a_released_study_knows_copies_and_its_export_says_that_it_cannot(predict):
    expected = copies_and_others()
    del expected["new/COVID/c/2.png"]  # that study only validated on this patient
    assert set(marks(predict(RELEASED / "study", "new", *RBFNN))) == set(expected)
    result = predict(RELEASED / "export", "new", "--overwrite")
    assert "cannot check for copies" in " ".join(result.out.split())


def test_damaged_hashes_are_named(predict, export):
    export(RELEASED / "study", *RBFNN)
    Path("export/hashes.safetensors").write_bytes(b"cut")
    (line,) = predict("export", RELEASED / "slices", status=1).err.splitlines()
    assert "hashes.safetensors is missing or damaged" in line


def patients(predict, *inputs):
    predict(RELEASED / "study", *inputs, *RBFNN, "--overwrite")
    return pd.read_csv("out/patient-predictions.csv", dtype=str).patient.tolist()


def test_each_input_numbers_its_own_patients(predict):
    for number, path in enumerate(["bern/001", "bern/002", "geneva/001", "geneva/003"]):
        save(f"{path}/a.png", number, seed=9, size=(64, 64), slices=1)
    expected = ["bern/001", "002", "geneva/001", "003"]
    assert patients(predict, "bern", "geneva") == expected
    table = load_model(RELEASED / "study", method="rbfnn").predict("bern", "geneva")
    assert table.patient.tolist() == expected

    for name in ("bern", "geneva"):
        shutil.make_archive(name, "zip", name)
        Path(f"{name}.csv").write_text(f"path,patient\n{name}/001,7\n")
    assert patients(predict, "bern.zip", "geneva.zip")[::2] == ["bern.zip/001", "geneva.zip/001"]
    assert patients(predict, "bern.csv", "geneva.csv") == ["bern.csv/7", "geneva.csv/7"]
    Path("both.csv").write_text("path,patient,site\nbern/001,7,B\nbern/002,7,B\ngeneva/001,7,G\n")
    assert patients(predict, "both.csv") == ["B/7", "G/7"]

    Path("sheet.csv").write_text("patient,label\n001,COVID\n002,Normal\n003,Normal\n")
    error = predict(
        RELEASED / "study", "bern", "geneva", *RBFNN, "--table", "sheet.csv", out="no", status=1
    ).err
    assert "patient 001 of sheet.csv has scans in bern, geneva" in error

    for name, label, part in [("bern", "COVID", "train"), ("geneva", "Normal", "test")]:
        shutil.copytree(name, label)
        shutil.copytree(name, f"all/{part}")
    assert patients(predict, "COVID", "Normal")[::2] == ["COVID/001", "Normal/001"]
    assert patients(predict, "all")[::2] == ["test/001", "train/001"]


def test_a_copy_does_not_mark_its_namesake_in_another_input(predict):
    for number, path in enumerate(["bern/002", "geneva/001", "geneva/002"]):
        save(f"{path}/a.png", number, seed=9)
    save("bern/001/a.png", 0)
    assert list(marks(predict(RELEASED / "study", "bern", "geneva", *RBFNN))) == ["bern/001/a.png"]


@pytest.mark.parametrize(
    ("patient", "first", "second", "expected"),
    [
        ("MRN48213", {}, {}, ["MRN48213"]),
        ("001", {}, {}, ["a/001", "b/001"]),
        ("001", {"StudyInstanceUID": "1.2"}, {"StudyInstanceUID": "1.2"}, ["001"]),
        ("48213", {"InstitutionName": "B"}, {"InstitutionName": "G"}, ["a/B/48213", "b/G/48213"]),
    ],
)
def test_dicom_headers_tie_inputs_unless_their_ids_are_local(
    predict, series, chest, patient, first, second, expected
):
    series("a", chest(2), PatientID=patient, **first)
    series("b", np.flip(chest(2), 2), PatientID=patient, **second)
    assert patients(predict, "a", "b") == expected
    assert patients(predict, *sorted(Path().glob("[ab]/*"))) == expected
