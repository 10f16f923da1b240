from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anc_lightning.base.errors import UserError
from anc_lightning.data import load_slices
from anc_lightning.data.lungs import choose_slices
from anc_lightning.data.readers.headers import RawSlice
from anc_lightning.data.scans import find_scans, gather_scans, read_scan


@pytest.fixture
def export(series, dicom, chest):
    """One examination as a PACS writes it, with every series in one folder."""

    def save(folder, **tags):
        derived = {"ImageType": ["DERIVED", "SECONDARY", "AXIAL"]}
        for number, (description, slices, own) in enumerate(
            [
                ("Topogram", 1, {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}),
                ("Monitoring lung", 6, {"step": 0}),
                ("Thorax soft", 5, {"ConvolutionKernel": "B31f"}),
                ("Thorax thick", 3, {"ConvolutionKernel": "B70f"}),
                ("Thorax thin", 4, {"ConvolutionKernel": "B70f"}),
                ("Lung cor", 6, {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}),
                ("Lung MIP", 6, derived),
                ("Head bone", 6, {"ConvolutionKernel": "B70f"}),
                ("Dose Report", 1, derived),
            ],
            1,
        ):
            named = {"SeriesNumber": number, "SeriesDescription": description}
            series(folder, chest(slices), **named, **own, **tags)
        report = pydicom.dcmread(next(Path(folder).iterdir()))
        del report.PixelData, report.Rows
        report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = (
            pydicom.uid.XRayRadiationDoseSRStorage
        )
        report.Modality, report.SeriesDescription, report.SeriesNumber = "SR", "SR", 500
        report.save_as(Path(folder) / "report")
        return Path(folder)

    return save


def taken(folder, wanted=None):
    files = [file for scan in find_scans(Path(folder)) for file in scan.files]
    scans = gather_scans(files, wanted)
    return sorted(scan.header.series.description for scan in scans if not scan.left_out)


def test_one_series_is_taken_and_every_other_is_listed(export, load):
    export("scans/COVID/a", PatientID="A")
    export("scans/Normal/b", PatientID="B")
    dataset = load("scans")
    choices = dataset.choices[dataset.choices.patient == "A"]
    reasons = dict(zip(choices.description.str.split(", ").str[1], choices.reason, strict=True))
    other = "another series of the examination is preferred"
    assert reasons == {
        "Thorax thin": "every slice",
        **dict.fromkeys(["Monitoring lung", "Thorax soft", "Thorax thick", "Head bone"], other),
        "Topogram": "a scout",
        "Lung cor": "not axial",
        "Lung MIP": other,
        "Dose Report": "a dose report or screen capture",
        "SR": "a report or other object with no image",
    }
    assert dataset.catalogue.groupby(["patient", "scan"]).size().tolist() == [4, 4]
    assert dataset.choices.slices[dataset.choices.taken].tolist() == [4, 4]
    assert any("a scout (2)" in note for note in dataset.notes)
    assert dataset.choices.equals(load("scans").choices)


def test_the_rule_can_be_overridden(export):
    export("scans")
    for wanted, expected in {
        "3": "Thorax soft",
        "b31": "Thorax soft",
        "mip|x-y": "Lung MIP",
    }.items():
        assert taken("scans", wanted) == [expected]
    assert (len(taken("scans", "all")), taken("scans", "knee")) == (9, [])


def test_each_examination_of_a_patient_gives_a_series(series, chest):
    for visit in ("first", "second"):
        series(f"scans/{visit}", chest(), PatientID="A", SeriesDescription=visit)
    assert taken("scans") == ["first", "second"]


def test_a_series_survives_a_new_uid_for_every_file(series, chest):
    for file in series("scans", chest(4)).iterdir():
        dataset = pydicom.dcmread(file)
        dataset.SeriesInstanceUID = pydicom.uid.generate_uid()
        dataset.save_as(file)
    assert len(load_slices("scans")) == 4


def test_a_class_with_no_series_to_take_is_an_error(series, chest, load):
    for label, kind in {"a": "AXIAL", "b": "AXIAL", "c": "LOCALIZER"}.items():
        series(f"scans/{label}/{label}1", chest(), ImageType=["ORIGINAL", "PRIMARY", kind])
    with pytest.raises(UserError, match=r"class c has no series.*scout.*dataset\.series"):
        load("scans")
    assert load("scans", series="CT").classes == ["a", "b", "c"]


def test_slices_are_spread_over_the_lungs_alike_in_both_formats(series, nifti, chest, load):
    volume = chest(60, lungs=range(21, 53))
    volume[3:6, 10:13, 20:24] = -1000  # gas in the bowel
    series(
        "scans/COVID/a",
        volume,
        InstitutionName="North",
        Manufacturer="Acme",
        SliceThickness=2.5,
        PixelSpacing=[0.7, 0.7],
        ConvolutionKernel="B70",
    )
    nifti("scans/Normal/b.nii.gz", volume)
    dataset = load("scans")
    catalogue = dataset.catalogue
    volumes, files = (catalogue[catalogue.format == name] for name in ("NIfTI", "DICOM"))
    assert sorted(volumes.frame) == list(range(22, 53, 2))
    assert np.array_equal(dataset.pixels[volumes.index], dataset.pixels[files.index])
    assert np.array_equal(dataset.raw(files.index[0]), volume[volumes.frame.iloc[0]].clip(max=150))
    assert set(catalogue.thickness + " " + catalogue.spacing) == {"2.5 0.7"}
    assert set(files.site + files.scanner + files.kernel) == {"NorthAcmeB70"}
    assert [len(load("scans", slices=count).pixels) for count in (1, 40, None)] == [2, 64, 120]


def test_a_scan_with_no_lungs_is_kept_and_mentioned(nifti, chest, load):
    nifti("scans/COVID/a.nii", chest(32, lungs=[]))
    nifti("scans/Normal/b.nii", chest(32))
    nifti("scans/Normal/b_mask.nii", np.zeros((32, 40, 48), np.uint8))
    dataset = load("scans")
    assert sorted(dataset.catalogue.frame) == sorted([*range(1, 32, 2)] * 2)
    assert "no lungs were found" in " ".join(dataset.notes)
    assert dataset.choices.path[~dataset.choices.taken].tolist() == ["Normal/b_mask.nii"]


@given(st.integers(0, 300), st.integers(40, 300), st.integers(0, 300), st.integers(1, 30))
def test_the_ends_of_the_lungs_are_found_from_few_slices(below, length, above, count):
    body = np.pad(np.zeros((30, 30), np.float32), 5, constant_values=-1000)
    lung = body.copy()
    lung[10:30, 10:18] = -800
    seen = set()

    def read(number):
        seen.add(number)
        return RawSlice(lung if below <= number < below + length else body, {}, True)

    chosen, _ = choose_slices(read, below + length + above, count)
    assert chosen == [below + int((step + 0.5) * length / count) for step in range(count)]
    assert len(seen) < 45


def test_lungs_that_the_field_of_view_cuts_are_found(real_data):
    (scan,) = find_scans(real_data / "formats/nifti")
    slices, how = read_scan(scan, 16)
    assert how.endswith("over the lungs, slices 0 to 111")  # down to their thin bases
    assert min((found.image.pixels < -500).mean() for found in slices) > 0.05


@pytest.mark.parametrize(
    ("ids", "patients"),
    [
        (["A", "B", "A", "C", "D", "E"], ["A", "B", "A", "C", "D", "E"]),
        (["7"] * 6, list("abcdef")),
        ([""] * 6, list("abcdef")),
        (["1", "1", "1", "2", "2", "2"], list("abcdef")),
        (["Anonymous", "Anonymous", "X1", "", "X2", "X3"], ["a", "b", "X1", "d", "X2", "X3"]),
    ],
)
def test_patient_id_gives_the_patient_unless_it_is_spoilt(series, chest, load, ids, patients):
    for number, (folder, patient) in enumerate(zip("abcdef", ids, strict=True)):
        series(f"scans/{'COVID' if number < 3 else 'Normal'}/{folder}", chest(1), PatientID=patient)
    dataset = load("scans")
    assert dataset.catalogue.sort_values("path").patient.tolist() == patients
    assert any("PatientID" in note for note in dataset.notes)


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return lambda: rng.integers(-1000, 100, (2, 32, 32), np.int16)


def test_an_examination_with_no_patient_is_one_group(series, noise, load):
    for label, study in [("COVID", "1.1"), ("COVID", "1.2"), ("Normal", "1.3")]:
        for number in (1, 2):
            series(f"scans/{label}", noise(), StudyInstanceUID=study, SeriesNumber=number)
    catalogue = load("scans", series="all").catalogue
    assert (catalogue.scan.nunique(), set(catalogue.patient)) == (6, {""})
    assert catalogue.group.value_counts().tolist() == [4, 4, 4]


def test_a_patients_folder_stays_whole_but_a_hospitals_does_not(series, noise, load):
    for number, folder in enumerate(
        ["COVID/a", "COVID/a", "COVID/b", "COVID/c", *["Normal/x"] * 3]
    ):
        series(f"scans/{folder}/{number}", noise(), PatientID=f"id{number}")
    catalogue = load("scans").catalogue
    assert (catalogue.patient.nunique(), catalogue.group.nunique()) == (7, 6)


def test_damaged_headers_and_pixels_are_named_together(series, chest, load):
    series("scans/COVID/a", chest())
    files = sorted(series("scans/Normal/b", chest(5)).iterdir())[:3]
    for file, length in zip(files, (100, 2000, 3000), strict=True):
        file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(UserError, match=".*".join(file.name for file in files)):
        load("scans")


def test_three_classes_of_dicom_train_from_the_command_line(series, noise, train):
    for number in range(6):
        for kernel in ("B30f", "B70f"):
            tags = {"StudyInstanceUID": f"1.{number}", "ConvolutionKernel": kernel}
            series(f"scans/{'abc'[number % 3]}/{number}", noise(), **tags)
    options = ["dataset.series=b30|soft (2,5)", "dataset.slices=all", "protocol.validation=0"]
    train("-m", "dataset=custom", "dataset.path=scans", *options)
    (catalogue,) = Path("study").rglob("catalogue.csv")
    assert (catalogue.read_text().count("B30f"), catalogue.read_text().count("B70f")) == (12, 0)
