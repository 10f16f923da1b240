"""Ids in names, folders and columns keep a patient in one fold, and mere numbers do not."""

from pathlib import Path

import pytest

from anc_lightning.base.errors import UserError
from anc_lightning.data.groups import is_inferred
from anc_lightning.data.guessed_ids import join_by_guessed_ids, join_visits
from anc_lightning.data.layouts.listing import Entry, Files
from anc_lightning.data.layouts.recognise import list_files
from anc_lightning.data.selection import select
from tests.data.test_layouts import draw, listed, write

CLASSES = ["COVID", "Normal"]


def cohort(template, patients=6, slices=3):
    """A path, a label and a patient for each slice. `n` numbers the slices of the whole set."""
    return [
        (template.format(c=CLASSES[p % 2], p=p, s=s, n=p * slices + s), CLASSES[p % 2], p)
        for p in range(1, patients + 1)
        for s in range(slices)
    ]


def sets(rows, keys):
    found = {}
    for (path, *_), key in zip(rows, keys, strict=True):
        found.setdefault(key or path, []).append(path)
    return sorted(found.values())


def guessed(rows, **columns):
    entries = [Entry(path, label) for path, label, _ in rows]
    by_path = {
        heading: {row[0]: str(cell) for row, cell in zip(rows, cells, strict=True)}
        for heading, cells in columns.items()
    }
    tied, _ = join_by_guessed_ids(entries, [False] * len(rows), by_path)
    return sets(rows, [entry.unit for entry in tied])


def by_patient(rows):
    return sets(rows, [row[2] for row in rows])


def groups(dataset, rows, prefix=""):
    group = dataset.catalogue.set_index("path").group
    return sets(rows, [f"g{group[path.removeprefix(prefix)]}" for path, *_ in rows])


@pytest.mark.parametrize("batches", [["pt1", "pt2"], ["p1", "p2"], ["100kV", "120kV", "140kV"]])
def test_parts_and_settings_are_no_patients(batches):
    rows = [(f"{c}/{c}_{b}_{n}.png", c, n) for c in CLASSES for b in batches for n in range(20)]
    assert len(guessed(rows)) == len(rows)


@pytest.mark.parametrize(
    ("template", "patients", "slices"),
    [
        ("{c}/P{p:03}_{s}.png", 4, 30),
        ("{c}/{c}-Patient {p} ({s}).png", 4, 30),
        ("{c}/slice{s}_p{p}.png", 4, 30),
        ("{c}/sub-{p:02}_ses-{s}_ct.nii.gz", 6, 2),
        ("{c}/LIDC-IDRI-{p:04}_{s}.png", 6, 30),
        ("{c}/{p}_z{s:03}.png", 6, 30),
        ("{c}/{p}_{s}.png", 6, 3),
        ("{c}/{p}-{n}.png", 24, 30),
        ("{c}/NCP_{p}_{n}_0001.png", 24, 3),
        ("scans/{c}/P{p:03}/{s}.png", 4, 30),
        ("scans/train/{c}/{p}x/series{s}/1.png", 24, 12),
        ("scans/case{p}_visit{s}/1.png", 4, 2),
    ],
)
def test_ids_in_names_join_a_patients_files(template, patients, slices):
    rows = cohort(template, patients, slices)
    assert guessed(rows) == by_patient(rows)


@pytest.mark.parametrize(
    "template",
    [
        "{c}/Covid ({n}).png",
        "{c}/img_{n:03}.png",
        "{c}/slice_{n}.png",
        "{c}/COVID-19_slice_{n}.png",
        "{c}/batch{s}_{n:03}.png",
        "{c}/2020030{s}_{n}.png",
        "{c}/{s}_{p:03}.png",
        "{c}/2020.03.{n}.2002-p2{s}-1%0.png",
        "{c}/case_{s}abcde{n}.png",
        "{c}/group1_step{s}_{n}.png",
        "scans/{c}/scanner{s}/{n}.png",
    ],
)
def test_counters_batches_and_pages_join_nothing(template):
    rows = cohort(template, patients=40)
    assert len(guessed(rows)) == len(rows)


def test_a_patients_folders_for_each_visit_are_joined():
    names = ["P1", "P1_followup", "P2_20200301", "P2_20200401", "P3_1", "P3_2", "a_P4", "b_P4"]
    tied, _ = join_visits([Entry("", patient=name, folder=name) for name in names])
    assert [entry.unit for entry in tied] == ["p1", "p1", "p2", "p2", "", "", "", ""]


def test_a_common_prefix_among_ids_is_no_patient():
    rows, loose = cohort("{c}/{p}_{s}.png", patients=40), cohort("{c}/img_{n}.png", patients=20)
    assert guessed(rows + loose) == sorted(by_patient(rows) + [[row[0]] for row in loose])


def test_a_column_of_rows_or_slices_joins_nothing_and_chains_nothing():
    rows = cohort("{c}/{n}.png", patients=40)
    assert guessed(rows, ID=[row[2] for row in rows]) == by_patient(rows)
    for cells in (range(120), [n // 6 * 3 + n % 3 for n in range(120)], [0, 1, 2] * 40):
        assert len(guessed(rows, ID=cells)) == len(rows)
    rows = cohort("{c}/P{p}_{s}.png", patients=6, slices=12)
    assert guessed(rows, ID=[*range(12)] * 6) == by_patient(rows)


@pytest.mark.parametrize(
    ("template", "heading", "is_guess"),
    [
        ("scans/{c}/P{p:03}/{s}.png", "note", True),
        ("scans/{n}.png", "ID", True),
        ("scans/{n}.png", "Patient Nr.", False),
        ("scans/{n}.png", "participant_id", False),
    ],
)
def test_a_tables_ids_are_used_and_a_guess_leaves_look_alikes_on(load, template, heading, is_guess):
    rows = cohort(template, slices=2)
    draw(*(row[0] for row in rows))
    write("t.csv", f"path,label,{heading}\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    dataset = load("t.csv")
    assert groups(dataset, rows) == by_patient(rows)
    assert set(is_inferred(dataset.catalogue)) == {is_guess}
    assert any("guessed" in note for note in dataset.notes) == is_guess


def test_a_pattern_names_patients_or_stops_the_guessing(load):
    rows = cohort("scans/{c}/P{p}_{s}.png", patients=4, slices=2)
    draw(*(row[0] for row in rows))
    assert groups(load("scans"), rows, "scans/") == by_patient(rows)
    assert load("scans", patient_pattern="none").catalogue.group.nunique() == len(rows)
    named = load("scans", patient_pattern=r"^(P[1-3])_")
    assert set(named.catalogue.patient) == {"P1", "P2", "P3", ""}
    assert named.notes[0].endswith("3 patients, and none in 2 files.")
    with pytest.raises(UserError, match=r"matches no file, such as COVID/P2_0\.png"):
        load("scans", patient_pattern="^Q")


def test_a_row_number_does_not_cut_a_series(series, chest):
    files = [(f, label) for label in CLASSES for f in series(label, chest(2)).iterdir()]
    write("t.csv", "path,label,ID\n" + "".join(f"{f},{c},{n}\n" for n, (f, c) in enumerate(files)))
    listing = list_files(Files("auto", Path("t.csv")), Path("cache"))
    assert len(select(listing, None, Path("cache")).scans) == 2


@pytest.mark.parametrize(
    ("first", "second", "patients"),
    [
        ({"IssuerOfPatientID": "Bern"}, {"IssuerOfPatientID": "Geneva"}, 3),
        ({"IssuerOfPatientID": "St. Mary"}, {"IssuerOfPatientID": "ST MARY"}, 2),
        ({"IssuerOfPatientID": "Bern"}, {}, 2),
        ({"IssuerOfPatientID": "STMARY"}, {"IssuerOfPatientID": "STMARY_PACS"}, 2),
        (*({"IssuerOfPatientID": name, "PatientBirthDate": "19500302"} for name in "AB"), 2),
        ({"InstitutionName": "Bern"}, {"InstitutionName": "Geneva"}, 2),
        (*({"IssuerOfPatientID": name, "StudyInstanceUID": "1.2"} for name in "AB"), 2),
    ],
)
def test_only_an_issuer_tells_two_hospitals_patient_1_apart(series, chest, first, second, patients):
    series("scans/COVID/a", chest(1), PatientID="1", **first)
    series("scans/Normal/b", chest(1), PatientID="1", **second)
    series("scans/Normal/c", chest(1), PatientID="2", **second)

    def entries(table=None):
        listing = list_files(Files("auto", Path("scans"), table), Path("cache"))
        return select(listing, None, Path("cache")).entries.values()

    assert len({e.patient for e in entries()}) == len({e.person for e in entries()}) == patients
    if patients == 3:
        with pytest.raises(UserError, match=r"patient 1 .* IssuerOfPatientID"):
            entries(write("sheet.csv", "patient,label\n1,COVID\n2,Normal\n"))


@pytest.mark.parametrize("heading", ["case_id", "ID", "image"])
def test_nnunets_names_are_matched_to_their_cases(nifti, chest, load, heading):
    for case in ("LUNG_001", "LUNG_002"):
        nifti(f"set/imagesTr/{case}_0000.nii.gz", chest(1))
        nifti(f"set/labelsTr/{case}.nii.gz", (chest(1) > 0).astype("uint8"))
    table = write("t.csv", f"{heading},label\nLUNG_001,COVID\nLUNG_002,Normal\n")
    assert listed(load("set", table=table), "path label") == [
        ["imagesTr/LUNG_001_0000.nii.gz", "COVID"],
        ["imagesTr/LUNG_002_0000.nii.gz", "Normal"],
    ]


@pytest.mark.parametrize(
    ("template", "ids", "pattern"),
    [
        ("scans/ct_A{p}_{s}.png", ["A1", "A2"], None),
        ("scans/00{p}_20200301/{s}.png", ["1", "2"], None),
        ("scans/ct{p}x{s}.png", ["1", "2"], r"ct(\d+)"),
    ],
)
def test_a_sheets_ids_are_found_inside_longer_names(load, template, ids, pattern):
    draw(*(row[0] for row in cohort(template, patients=2, slices=2)))
    table = write("t.csv", "patient,label\n{},COVID\n{},Normal\n".format(*ids))
    dataset = load("scans", table=table, patient_pattern=pattern)
    assert listed(dataset, "patient label") == [[ids[0], "COVID"]] * 2 + [[ids[1], "Normal"]] * 2


def test_a_slices_number_is_not_taken_for_a_sheets_patient(load):
    draw(*(row[0] for row in cohort("scans/{s}_{p}.png", patients=4)))
    table = write("t.csv", "patient,label\n1,COVID\n2,Normal\n3,COVID\n4,Normal\n")
    with pytest.raises(UserError, match=r"dataset\.patient_pattern"):
        load("scans", table=table)


def test_a_sheet_whose_id_is_the_picture_names_no_patient(load):
    draw("scans/a.png", "scans/b.png")
    dataset = load("scans", table=write("t.csv", "id,label\na,1\nb,0\n"))
    assert listed(dataset, "path label patient") == [["a.png", "1", ""], ["b.png", "0", ""]]
