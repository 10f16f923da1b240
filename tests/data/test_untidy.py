"""Layouts and anonymisers that would leak a patient or misplace a label if taken at their word."""

from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest

from anc_lightning.base.errors import UserError

CLASSES = ["COVID", "Normal"]


def write_sheet(count=8):
    rows = "".join(f"{number:03},{CLASSES[number % 2]}\n" for number in range(1, count + 1))
    Path("sheet.csv").write_text(f"patient,label\n{rows}")
    return Path("sheet.csv")


@pytest.fixture
def scan(series, chest):
    """A series that is no near-duplicate of any other."""
    rng = np.random.default_rng(0)

    def save(folder, **tags):
        blocks = rng.integers(0, 2, (2, 5, 6), np.int16).repeat(8, 1).repeat(8, 2)
        return series(folder, chest(2) - 900 * blocks, **tags)

    return save


@pytest.mark.parametrize("given", ["scans", "scans/labels.csv"])
def test_a_table_of_labels_keeps_patient_folders_and_the_split(load, pictures, given):
    root = pictures("scans/train", per_patient=2).parent
    pictures("scans/test", CLASSES[::-1], count=2, per_patient=2)
    expected = load("scans").catalogue
    expected[["path", "label"]].to_csv(root / "labels.csv", index=False)
    pd.testing.assert_frame_equal(load(given).catalogue, expected)
    assert set(expected.part) == {"train", "test"}


def test_patient_folders_never_become_classes(load, pictures):
    pictures("scans", ["001", "002", "003"], count=1)
    rows = "".join(f"00{n}/img0.png,00{n},{CLASSES[n % 2]}\n" for n in (1, 2, 3))
    Path("scans/labels.csv").write_text(f"path,patient,PCR\n{rows}")
    with pytest.raises(UserError, match="has no column of labels"):
        load("scans")


def test_images_beside_masks_are_no_patient(load, pictures):
    for label in CLASSES:
        flat = pictures(f"{label}-flat", [label, "other"]) / label
        Path("scans", label).mkdir(parents=True)
        flat.rename(f"scans/{label}/images")
        flat.with_name("other").rename(f"scans/{label}/lung_masks")
    catalogue = load("scans").catalogue
    assert (len(catalogue), set(catalogue.patient)) == (12, {""})


def test_hospitals_are_not_taken_for_classes(load, pictures):
    for hospital in ("Bern", "Geneva"):
        pictures(f"scans/{hospital}", ["COVID-19", "Normal"], per_patient=2)
    with pytest.raises(UserError, match="COVID-19, Normal, which look like classes"):
        load("scans", positive="Bern")


def test_a_table_may_drop_extensions_and_leading_zeros(load, pictures):
    pictures("scans", ["all"], count=8)
    rows = "".join(f"img{n},{CLASSES[n // 4]},{n // 2:0{1 + n % 2 * 2}}\n" for n in range(8))
    Path("scans/labels.csv").write_text(f"image,label,patient\n{rows}")
    groups = load("scans").catalogue.groupby("group").patient.agg(sorted)
    assert sorted(groups) == [sorted([f"00{n}", str(n)]) for n in range(4)]


def test_an_anonymisers_counter_never_relabels_the_sheets_patients(load, scan):
    for number in range(1, 9):
        scan(f"export/{number:03}{'_new' * (number == 8)}", PatientID=str(9 - number))
    with pytest.raises(UserError, match="by its folder, but 8 by its PatientID"):
        load("export", table=write_sheet())


def test_two_hospitals_patient_001_do_not_share_a_row(load, scan):
    for hospital in "AB":
        for number in range(1, 5):
            scan(f"export/{hospital}/{number:03}", PatientID=f"{hospital}{number}")
    with pytest.raises(UserError, match="has folders in A, B, with different PatientIDs"):
        load("export", table=write_sheet(4))


def test_two_rows_of_one_patient_id_share_a_group(load, scan):
    for number in range(1, 9):
        scan(f"export/{number:03}", PatientID=f"MRN{number % 4}")
    catalogue = load("export", table=write_sheet()).catalogue
    assert (catalogue.patient.nunique(), catalogue.group.nunique()) == (8, 4)


def test_a_flat_exports_numbered_files_are_not_patients(load, scan):
    Path("export").mkdir()
    files = [f for n in range(1, 5) for f in scan(f"made/{n}", PatientID=f"{n:03}").iterdir()]
    for number, file in enumerate(files, 1):
        file.rename(f"export/{number:08}")
    catalogue = load("export", table=write_sheet(4)).catalogue.sort_values("path")
    assert catalogue.patient.tolist() == [f"{n:03}" for n in (1, 1, 2, 2, 3, 3, 4, 4)]


@pytest.mark.parametrize("tag", ["PatientID", "StudyInstanceUID"])
def test_an_id_made_anew_for_each_file_splits_no_patient(load, scan, tag):
    for number in range(4):
        scan(f"scans/{CLASSES[number % 2]}/p{number}", PatientID=f"p{number}")
    for number, path in enumerate(Path("scans").glob("*/*/*")):
        file = pydicom.dcmread(path)
        setattr(file, tag, f"1.2.{number}")
        file.save_as(path)
    catalogue = load("scans", slices=1).catalogue
    assert sorted(catalogue.patient) == ["p0", "p1", "p2", "p3"]


def test_a_patients_head_examination_is_left_out(load, scan):
    for number in range(4):
        for part in ("CHEST", "HEAD"):
            folder = f"scans/{CLASSES[number % 2]}/p{number}/{part}"
            scan(folder, PatientID=f"p{number}", BodyPartExamined=part)
    dataset = load("scans")
    assert dataset.catalogue.path.str.contains("CHEST").all()
    assert (~dataset.choices.taken).sum() == 4
