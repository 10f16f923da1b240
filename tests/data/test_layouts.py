import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

from anc_lightning.base.errors import UserError
from anc_lightning.data import archives, load_slices

CLEAN = """path,label,patient,site,split
COVID/img0.png,COVID,007,Zürich,train
COVID/img1.png,COVID,007,Zürich,train
Normal/img0.png,Normal,7,Bern,val
Normal/img1.png,Normal,008,Bern,test
"""
EXPECTED = [
    ["COVID/img0.png", "COVID", "007", "Zürich", "train"],
    ["COVID/img1.png", "COVID", "007", "Zürich", "train"],
    ["Normal/img0.png", "Normal", "7", "Bern", "validation"],
    ["Normal/img1.png", "Normal", "008", "Bern", "test"],
]


def listed(dataset, columns="path label patient site part"):
    return sorted(dataset.catalogue[columns.split()].to_numpy().tolist())


def write(path, text, encoding="utf-8"):
    Path(path).write_bytes(text.encode(encoding))
    return Path(path)


def draw(*paths):
    for number, path in enumerate(map(Path, paths)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(number).integers(0, 256, (32, 32), np.uint8)).save(
            path
        )


@pytest.mark.parametrize("pattern", ["{part}/{label}", "{label}/{part}"])
def test_train_val_and_test_folders_are_the_official_split(load, pattern):
    parts = {"Train": "train", "val": "validation", "testing": "test"}
    rows = [
        [
            f"{pattern.format(part=name, label=label)}/{part}-{label}/1.png",
            label,
            f"{part}-{label}",
            part,
        ]
        for name, part in parts.items()
        for label in "abc"
    ]
    draw(*(f"scans/{row[0]}" for row in rows))
    assert listed(load("scans"), "path label patient part") == sorted(rows)


@pytest.mark.parametrize(
    ("stray", "cause"),
    [("test/1.png", "belong to no class"), ("more/COVID/1.png", "parts of a split, and also more")],
)
def test_scans_outside_the_split_are_refused(load, stray, cause):
    draw("scans/train/COVID/1.png", "scans/train/Normal/1.png", f"scans/{stray}")
    with pytest.raises(UserError, match=cause):
        load("scans")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: text.replace(",", "\t").replace("/", "\\"),
        lambda text: "Cohort, 2020\n\n" + text.replace(",", " , ").replace("\n", "\n,,,,\n"),
        lambda text: text.replace("path,label,patient", "File Name,LABEL,Patient_ID"),
        lambda text: text.replace("COVID/img1.png,COVID", "./covid/IMG1.PNG,COVID\xa0"),
        lambda text: (
            text.replace("ü", "u\u0308", 1).replace("train", "Train").replace(",7,", ",7.0,")
        ),
        lambda text: text + text.replace("Normal,", "normal,", 1),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(pictures, load, save):
    assert listed(load(write(pictures(count=2) / "labels.CSV", save(CLEAN)))) == EXPECTED


def test_excel_with_a_title_merged_cells_and_formatted_ids(pictures, load):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("cohort")
    for line in ["Cohort", "", *CLEAN.splitlines()]:
        sheet.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    sheet["C4"].number_format = sheet["C7"].number_format = "000"
    sheet.merge_cells("C4:C5")
    sheet["H6"] = "a remark"
    book.save(pictures(count=2) / "labels.xlsx")
    assert listed(load("scans/labels.xlsx")) == listed(load("scans")) == EXPECTED
    book.copy_worksheet(sheet)["B4"] = "Normal"
    book.save("scans/labels.xlsx")
    with pytest.raises(UserError, match="on each of cohort, cohort Copy"):
        load("scans")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "path,label,patient",
            "where,what,who",
            "headings seem to be where, what.*dataset.columns",
        ),
        (",label,", ",what,", "no column of labels"),
        (",site", ",Label", "each of the columns label, Label"),
        ("img1.png", "img9.png", r"COVID/img9.png \(row 3\), Normal/img9.png \(row 5\)"),
        ("Normal/img1", "COVID/img0", "rows 2 and 5 .* disagree"),
        (",Normal,7", ",,7", "row 4 .* has no label"),
        (",Normal,7", ",Normal.,7", "differ only in punctuation"),
        (",Normal,", ",COVID,", "only one class"),
        ("val", "fold 2", "row 4 .* has the split fold 2"),
        ("Bern", "Bern, CH", "row 4 .* more cells"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(pictures, load, old, new, cause):
    with pytest.raises(UserError, match=cause):
        load(write(pictures(count=2) / "labels.csv", CLEAN.replace(old, new)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_that_is_not_utf8_is_never_misread(pictures, load, encoding):
    with pytest.raises(UserError, match="CSV UTF-8"):
        load(write(pictures(count=2) / "labels.csv", CLEAN, encoding))


def test_named_columns_masks_folders_and_the_tables_site(series, nifti, chest, load):
    series("data/a", chest(), PatientID="A", InstitutionName="North")
    series("data/b", chest(), PatientID="B", InstitutionName="North")
    nifti("data/a/outline.nii", (chest() > 0).astype(np.uint8))
    write("data/t.csv", "Ordner,PCR,Ort,mask\na,positive,South,a/outline.nii\nb,negative,,\n")
    dataset = load("data/t.csv", columns=(("path", "ordner"), ("label", "PCR"), ("site", "Ort")))
    expected = [["A", "South", "a/outline.nii"]] * 3 + [["B", "North", ""]] * 3
    assert listed(dataset, "patient site mask") == expected
    assert dataset.file("a/outline.nii").samefile("data/a/outline.nii")
    assert len(list(dataset.lesions(range(6)))) == 3
    with pytest.raises(UserError, match=r"dataset\.columns\.patient"):
        load("data/t.csv", columns=(("path", "ordner"), ("label", "PCR"), ("patient", "who")))


def test_a_table_beside_class_folders_gives_their_patients(load):
    draw("scans/COVID/a.png", "scans/COVID/b.png", "scans/Normal/c.png", "scans/Normal/d.png")
    write("scans/who.csv", "file,patient\na.png,1\nb.png,1\nNormal/c.png,2\n")
    dataset = load("scans")
    assert listed(dataset, "label patient") == [["COVID", "1"], ["COVID", "1"], ["Normal", "2"]]
    assert dataset.choices[["path", "reason"]].to_numpy().tolist() == [
        ["Normal/d.png", "not in the table"]
    ]
    plain = load("scans", layout="folders")
    assert len(plain.pixels) == 4
    assert "Nothing was taken from who.csv" in plain.notes[-1]


def test_a_sheet_is_joined_by_folder_name_and_lists_the_unmatched(load):
    # Folder 1 under patient 009 is a series, and nothing to do with patient 1.
    draw(*(f"scans/export/{patient}/1/2.png" for patient in ("001", "002", "P3", "009", "004")))
    write("sheet.csv", "Patient ID;Diagnosis\n1;COVID\n2;Normal\np3;Normal\n4;\n5;COVID\n")
    dataset = load("scans", table=Path("sheet.csv"))
    assert listed(dataset, "patient label") == [["1", "COVID"], ["2", "Normal"], ["p3", "Normal"]]
    assert dict(dataset.choices[["patient", "reason"]].to_numpy()) == {
        "009": "not in the clinical sheet",
        "4": "no label in the clinical sheet",
        "5": "no scan was found",
    }
    assert "no scan (1): 5." in dataset.notes[1]
    assert "(1): 009." in dataset.notes[2]


def test_numbered_series_folders_are_never_taken_for_patients(series, chest, load):
    sheet = write("sheet.csv", "patient,label\n1,COVID\n2,Normal\n3,Normal\n")
    for number, folder in enumerate(["x/2", "y/3", "z/3"], 1):
        series(f"dicom/{folder}", chest(1), PatientID=str(number))
    expected = [["1", "COVID"], ["2", "Normal"], ["3", "Normal"]]
    assert listed(load("dicom", table=sheet), "patient label") == expected
    draw(*(f"pictures/{name}/{number}/a.png" for name in "xyz" for number in (1, 2)))
    with pytest.raises(UserError, match="no patient of"):
        load("pictures", table=sheet)


def test_a_label_that_contradicts_its_folder_is_mentioned(pictures, load):
    table = write(pictures(count=2) / "labels.csv", CLEAN.replace(",Normal,7", ",COVID,7"))
    assert load(table).notes[-1].endswith("another label: 1.")


def test_a_sheet_is_joined_by_patient_id_or_a_volumes_name(series, nifti, chest, load):
    series("scans/x", chest(1), PatientID="A")
    series("scans/y", chest(1), PatientID="B")
    nifti("scans/C.nii.gz", chest(1))
    write("scans/sheet.csv", "patient,label\nA,COVID\nB,Normal\nC,Normal\n")
    assert listed(load("scans"), "patient label") == [
        ["A", "COVID"],
        ["B", "Normal"],
        ["C", "Normal"],
    ]
    Path("scans/x").rename("scans/B")
    Path("scans/y").rename("scans/A")
    with pytest.raises(UserError, match=r"patient A .* by its folder, but B by its PatientID"):
        load("scans")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("x,COVID\ny,Normal", r"no patient of .*\(x, y\) matches"),
        ("8,COVID\n8,Normal", "disagrees with an earlier row"),
        ("7,COVID\n8,Normal", "both 007 and 7 could be"),
        ("07,COVID\n7,COVID\n8,Normal", "007 could be patient 07 or 7"),
    ],
)
def test_an_ambiguous_sheet_is_refused(load, rows, cause):
    draw("scans/007/a.png", "scans/7/b.png", "scans/8/c.png")
    with pytest.raises(UserError, match=cause):
        load("scans", table=write("sheet.csv", f"patient,label\n{rows}"))


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("table", [False, True])
def test_a_zip_reads_as_its_folder_does(pictures, load, wrapped, table):
    root = pictures(count=2)
    if table:
        write(root / "labels.csv", CLEAN)
    shutil.make_archive("scans", "zip", *((".", "scans") if wrapped else ("scans",)))
    with zipfile.ZipFile("scans.zip", "a") as archive:
        archive.writestr("__MACOSX/scans/._COVID", "junk")
    assert load("scans.zip").catalogue.equals(load(root).catalogue)
    shutil.rmtree("cache/archives")
    dataset = load("scans.zip")
    assert np.array_equal(dataset.raw(0), Image.open(root / dataset.catalogue.path[0]))


@pytest.mark.parametrize(
    "name",
    ["../evil.png", "a/../../evil.png", "..\\evil.png", "C:/evil.png", "{}/evil.png", "link"],
)
def test_an_entry_that_points_outside_is_refused(load, tmp_path, name):
    entry = zipfile.ZipInfo(name.format(tmp_path))
    entry.external_attr = (0o120777 if name == "link" else 0o644) << 16
    with zipfile.ZipFile("scans.zip", "w") as archive:
        archive.writestr(entry, "..")
    with pytest.raises(UserError, match="points outside"):
        load("scans.zip")
    assert [path.name for path in tmp_path.iterdir()] == ["scans.zip"]


def test_a_table_in_a_zip_cannot_name_files_outside_it(pictures, load):
    with zipfile.ZipFile("scans.zip", "w") as archive:
        archive.writestr("t.csv", f"path,label\n{pictures()}/COVID/img0.png,COVID\n")
    with pytest.raises(UserError, match="points outside its zip"):
        load("scans.zip")


def test_archives_past_a_limit_or_damaged_are_refused_before_unpacking(load, monkeypatch):
    with zipfile.ZipFile("scans.zip", "w") as archive:
        archive.writestr("COVID/a.png", "x")
    content = bytearray(Path("scans.zip").read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, 2**31)  # its unpacked size
    Path("bomb.zip").write_bytes(content)
    Path("cut.zip").write_bytes(content[:40])
    with pytest.raises(UserError, match="2,048 MiB, over the limit"):
        load("bomb.zip")
    with pytest.raises(UserError, match=r"cannot unpack cut\.zip"):
        load("cut.zip")
    monkeypatch.setattr(archives, "MAX_FILES", 0)
    with pytest.raises(UserError, match="over the limit of 0 entries"):
        load("scans.zip")
    assert not Path("cache").exists()


def test_a_table_and_the_files_that_it_names_are_watched(pictures, load):
    table = write(pictures(count=2) / "labels.csv", CLEAN)
    assert listed(load(table)) == EXPECTED
    write(table, CLEAN.replace("008", "009"))
    assert "009" in set(load(table).catalogue.patient)
    draw("scans/COVID/img0.png")
    new = load_slices("scans/COVID/img0.png", 32)
    assert (load(table).pixels == new).all(axis=(1, 2)).any()


def test_a_hospitals_patient_folders_are_not_taken_for_classes(series, chest, load):
    for number in range(6):
        series(f"export/DICOM/PA{number}/ST0/SE0", chest(), PatientID=f"id{number}")
    for path in ("export", "export/DICOM"):
        with pytest.raises(UserError, match="are patients, give their labels in a sheet"):
            load(path)
