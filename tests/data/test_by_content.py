"""What is a scan, and which files make one, where names and tags mislead."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anc_lightning.base.errors import UserError
from anc_lightning.data import load_slices
from anc_lightning.data.readers.headers import Header
from anc_lightning.data.scans import find_scans
from anc_lightning.data.stacks import passes


@pytest.fixture
def two_patients(nifti, chest):
    for label in ("COVID", "Normal"):
        nifti(f"scans/{label}/{label}1/ct.nii.gz", chest(4))
    return Path("scans/COVID/COVID1")


def left_out(dataset):
    rows = dataset.choices[~dataset.choices.taken]
    return {Path(path).name: why for path, why in zip(rows.path, rows.reason, strict=True)}


def test_stray_files_are_listed_and_stop_nothing(two_patients, load):
    names = ["hilfe.chm", "viewer.exe.manifest", "ct.nii.gz.Identifier", "talk.pptx"]
    for name in names:
        (two_patients / name).write_bytes(b"PK not an image")
    dataset = load("scans")
    assert left_out(dataset) == dict.fromkeys(names, "no kind of image")
    assert (len(dataset.pixels), len(load_slices(two_patients))) == (8, 4)


@pytest.mark.parametrize("name", ["IM0001", "1.2.840.7", "a.DCM", "b.png", "c.npy", "more.zip"])
def test_what_may_be_a_lost_scan_is_still_an_error(two_patients, load, name):
    (two_patients / name).write_bytes(bytes(500))
    with pytest.raises(UserError, match=name):
        load("scans")


def test_a_class_does_not_vanish_as_strays(two_patients, load):
    Path("scans/CAP").mkdir()
    Path("scans/CAP/1.rec").write_bytes(bytes(500))
    with pytest.raises(UserError, match=r"class CAP .*1\.rec"):
        load("scans")


def test_a_scan_is_read_under_a_strange_name(two_patients, dicom, chest, load):
    dicom(two_patients / "slice.thorax", chest(1)[0])
    assert len(load("scans").pixels) == 9


@pytest.mark.parametrize("suffix", ["nii", "nii.gz"])
@pytest.mark.parametrize("labels", [np.uint8(1), np.uint8(255), np.float32(1), np.int16(3)])
def test_masks_and_scouts_are_told_by_content(two_patients, nifti, chest, load, suffix, labels):
    nifti(two_patients / f"Herd.{suffix}", (chest(4) > 0) * labels)
    nifti(two_patients / f"Uebersicht.{suffix}", chest(30)[:, 17:18])
    nifti(two_patients / f"windowed.{suffix}", (chest(4).clip(-1000, 20) // 4 + 250).astype("u1"))
    dataset = load("scans")
    assert left_out(dataset) == {
        f"Herd.{suffix}": "a mask, by its few values",
        f"Uebersicht.{suffix}": "a scout",
    }
    assert len(dataset.pixels) == 12


def test_what_a_table_names_or_a_patient_has_alone_is_never_dropped(
    two_patients, nifti, chest, load
):
    for folder in (two_patients, Path("scans/Normal/alone")):
        nifti(folder / "Herd.nii", (chest(4) > 0).astype(np.uint8))
    assert load("scans").catalogue.path.str.contains("alone").sum() == 4

    rows = [f"{path},{path.parts[1]},{path.parts[2]}" for path in Path("scans").glob("*/*/*")]
    Path("table.csv").write_text("\n".join(["path,label,patient", *rows]))
    assert len(load("table.csv").pixels) == 16

    (two_patients / "notes.xyz").write_text("text")
    rows.append(f"{two_patients}/notes.xyz,COVID,COVID1")
    Path("table.csv").write_text("\n".join(["path,label,patient", *rows]))
    with pytest.raises(UserError, match=r"notes\.xyz"):
        load("table.csv")


def taken(folder):
    return [scan for scan in find_scans(Path(folder)) if not scan.left_out]


def test_a_derived_series_beats_bolus_frames_but_not_an_original(series, chest):
    series("scans", chest(8), step=0, SeriesNumber=1)
    series("scans", chest(6), SeriesNumber=2, ImageType=["DERIVED", "PRIMARY", "AXIAL"])
    assert [scan.header.series.number for scan in taken("scans")] == ["2"]
    series("scans", chest(5), SeriesNumber=3)
    assert [scan.header.series.number for scan in taken("scans")] == ["3"]


def test_nothing_derived_displaces_or_joins_an_original(series, chest):
    derived = {"ImageType": ["DERIVED", "SECONDARY", "AXIAL"], "PatientID": "A"}
    series("scans/a", chest(5), SeriesNumber=1, BodyPartExamined="ABDOMEN", PatientID="A")
    series("scans/a", chest(5), SeriesNumber=2, SeriesDescription="Lung MIP", **derived)
    series("scans/b", (chest(5) > 0).astype(np.int16), SeriesNumber=3, **derived)
    assert [scan.header.series.number for scan in taken("scans")] == ["1"]


def rewrite(folder, change):
    for file in Path(folder).iterdir():
        dataset = pydicom.dcmread(file)
        change(dataset)
        dataset.save_as(file)


def test_a_stack_survives_a_new_study_for_every_file_but_loose_slices_stay_loose(series, chest):
    def anonymise(dataset):
        dataset.StudyInstanceUID = pydicom.uid.generate_uid()
        dataset.SeriesInstanceUID = pydicom.uid.generate_uid()

    def scatter(dataset):
        dataset.ImagePositionPatient[2] = dataset.InstanceNumber**2

    for kernel in ("B31f", "B70f"):
        series("scans", chest(5), ConvolutionKernel=kernel)
    rewrite("scans", anonymise)
    assert [(len(s.files), s.header.series.kernel) for s in taken("scans")] == [(5, "B70f")]
    rewrite("scans", scatter)
    assert len(taken("scans")) == 10


def test_one_of_two_passes_is_taken(series, chest):
    def as_one_series(dataset):
        dataset.SeriesInstanceUID = "1.2.3"
        dataset.InstanceNumber = round(dataset.ImagePositionPatient[2] / 2.5) + 9

    first = chest(6)
    series("scans", first, AcquisitionNumber=1)
    alone = load_slices("scans")
    series("scans", first[:, ::-1], AcquisitionNumber=2)
    rewrite("scans", as_one_series)
    assert np.array_equal(load_slices("scans"), alone)


def headers(positions):
    return [Header("dicom", 1, positions=(z,), instance=n) for n, z in enumerate(positions)]


@given(st.integers(5, 40), st.sampled_from([0, 0.5, 1]), st.booleans(), st.integers(2, 4))
def test_passes_are_found_in_either_direction_and_off_each_others_positions(n, shift, back, times):
    up = np.arange(n) * 2.0
    later = (up + shift)[:: -1 if back and not shift else 1]
    found = passes(headers(np.concatenate([up, *[later] * (times - 1)])))
    assert found == np.arange(n * times).reshape(times, n).tolist()


@given(st.integers(4, 40), st.integers(4, 40), st.floats(0, 0.7))
def test_stretches_that_continue_each_other_are_one_pass(upper, lower, overlap):
    positions = [*range(lower - int(overlap * lower), lower + upper), *range(lower)]
    assert passes(headers(positions)) == [list(range(len(positions)))]
