import gzip
import subprocess
import sys
from itertools import permutations, product
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.pixels import apply_modality_lut

from anc_lightning.base.errors import UserError
from anc_lightning.data import load_slices


def stretched(images):
    images = np.float64(images)
    low, high = (end(images, axis=(-2, -1), keepdims=True) for end in (np.min, np.max))
    return (images - low) * 255 / np.maximum(high - low, 1e-9)


def assert_shows(path, images):
    slices, expected = load_slices(path, None), stretched(images)
    assert slices.shape == (1,) * (3 - expected.ndim) + expected.shape, path
    assert np.abs(slices - expected).max() < 0.51, path


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return [dataset]


@pytest.mark.parametrize("name", ["slice.PNG", "slice.dcm", "slice"])
@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP"])
def test_content_decides_the_format(name, kind):
    Image.fromarray(np.uint8([[0, 51, 255]])).convert("P").save(name, kind)
    assert load_slices(name, None).tolist() == [[[0, 51, 255]]]


def test_ct_is_rescaled_and_gets_the_lung_window_not_its_own(dicom):
    stored = np.uint16([[0, 200, 500, 575, 1500]])  # -1000, -600, 0, 150 and 2000 HU
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": 40, "WindowWidth": 400}
    assert load_slices(dicom("a", stored, **tags), None).tolist() == [[[0, 89, 222, 255, 255]]]


@pytest.mark.parametrize(
    ("value", "tags"),
    [
        (-3024, {}),
        (-2000, {"PixelPaddingValue": 63536}),
        (3000, {"PixelPaddingValue": 2990, "PixelPaddingRangeLimit": 3010}),
        (-30000, {"PixelPaddingValue": 35536, "Modality": "MR"}),
    ],
)
def test_padding_has_no_say_in_the_stretch(dicom, value, tags):
    file = pydicom.dcmread(dicom("a", np.int16([[value, -1000, -800, 0]])))
    for name, given in tags.items():
        file.add_new(name, "CS" if name == "Modality" else "US", given)
    file.save_as("a")
    assert load_slices("a", None).tolist() == [[[0, 0, 51, 255]]]


@pytest.mark.parametrize("modality", ["CR", "CT"])
def test_monochrome1_is_inverted(dicom, modality):
    tags = {"PhotometricInterpretation": "MONOCHROME1", "Modality": modality}
    assert_shows(dicom("a", np.uint16([[0, 20, 100]]), **tags), [[100, 80, 0]])


def test_a_picture_wrapped_as_ct_is_not_windowed_again(dicom):
    assert_shows(dicom("a", np.uint8([[0, 160, 255]])), [[0, 160, 255]])


def test_a_modality_table_is_applied(dicom):
    file = pydicom.dcmread(dicom("a", np.uint16([[5, 6, 7]]), Modality="OT"))
    file.ModalityLUTSequence = item(LUTDescriptor=[3, 5, 16], LUTData=b"\x09\0\0\0\x03\0")
    file.save_as("a")
    assert_shows("a", [[9, 0, 3]])


def test_compressed_and_preambleless_files_read_alike(dicom, chest):
    image = chest(1)[0]
    file = pydicom.dcmread(dicom("plain", image))
    file.compress(pydicom.uid.RLELossless)
    file.save_as("compressed")
    bare = pydicom.Dataset(pydicom.dcmread("plain"))
    bare.save_as("bare", implicit_vr=True, little_endian=True)
    assert b"DICM" not in Path("bare").read_bytes()
    for name in ("plain", "compressed", "bare"):
        assert_shows(name, image.clip(max=150))


def test_enhanced_frames_have_their_own_rescale_and_are_ordered_by_position(dicom, chest):
    volume, order = chest(3), [2, 0, 1]
    groups = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, z]),
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1100 * (z + 1)),
        )[0]
        for z in order
    ]
    stored = np.uint16([volume[z] + 1100 * (z + 1) for z in order])
    assert_shows(dicom("a", stored, PerFrameFunctionalGroupsSequence=groups), volume.clip(max=150))


def test_every_axis_order_of_nifti_gives_dicoms_slices(series, nifti, chest):
    volume = chest(4)
    volume[:, :3, :3] = -3024
    expected = load_slices(series("dicom", volume), None)
    assert_shows(
        "dicom", [np.where(v < -3000, v[v > -3000].min(), v).clip(max=150) for v in volume]
    )
    for directions in product("LR", "PA", "IS"):
        for axes in permutations(directions):
            assert np.array_equal(load_slices(nifti("a.nii.gz", volume, axes), None), expected), (
                axes
            )


def test_nifti_is_scaled_and_windowed_only_if_it_is_ct(chest):
    volume = chest()
    volume[:, 0, 0] = 900
    affine = np.diag([-1.0, -1, 1, 1])
    scaled = nibabel.Nifti2Image((volume.T[..., None] + 1024) * 2, affine)
    scaled.header.set_slope_inter(0.5, -1024)
    scaled.to_filename("a.nii.gz")
    assert_shows(Path("a.nii.gz").rename("A.GZ"), volume.clip(max=150))
    nibabel.Nifti1Image(volume.T + 1024, affine).to_filename("b.nii")
    assert_shows("b.nii", volume.clip(max=150))
    nibabel.Nifti1Image(volume.T + 1500, affine).to_filename("c.nii")
    assert_shows("c.nii", volume)


def test_files_past_a_limit_are_refused_from_their_headers(dicom):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2048, 2048, 2048))
    Path("big.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    dicom("wide", np.zeros((2, 2), np.int16), Rows=9000, Columns=9000)
    dicom("long", np.zeros((2, 2), np.int16), NumberOfFrames=10**9)
    Image.new("1", (20000, 20000)).save("huge.png")
    for name in ("big.nii.gz", "wide", "long", "huge.png"):
        with pytest.raises(UserError, match=f"{name} .*over the limit"):
            load_slices(name)


def test_several_volumes_in_a_file_are_refused():
    nibabel.Nifti1Image(np.zeros((4, 4, 4, 2), np.int16), np.eye(4)).to_filename("a.nii")
    with pytest.raises(UserError, match="several volumes"):
        load_slices("a.nii")


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@pytest.mark.parametrize("share", [0, 0.02, 0.04, 0.08, 0.5, 0.95])
def test_a_file_cut_short_is_an_error(series, nifti, chest, share):
    for file in [*series("dicom", chest(1)).iterdir(), nifti("a.nii.gz", chest())]:
        file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
        with pytest.raises(UserError, match=f"cannot read {file}"):
            load_slices(file)


def test_reading_a_scan_needs_neither_torch_nor_pandas(series, chest):
    series("dicom", chest())
    script = (
        "import sys; from anc_lightning.data import load_slices; load_slices('dicom');"
        "assert not {'torch', 'pandas', 'nibabel'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_public_dicom_reads_as_pydicom_says(real_data):
    files = [*real_data.glob("formats/dicom/*.dcm"), *real_data.glob("covid-ct-md/*/*/*.dcm")]
    assert files
    for path in files:
        file = pydicom.dcmread(path)
        values = np.float64(apply_modality_lut(file.pixel_array, file))
        if path.name == "eCT_Supplemental.dcm":  # its rescale is in a functional group
            values = values[..., ::-1] - 1024  # and its rows run to the right
        if path.name == "explicit_VR-UN.dcm":  # its columns run to the front
            values = values[::-1]
        if file.get("Modality") == "CT":
            values = values.clip(-1350, 150)
        if file.PhotometricInterpretation == "RGB":
            values = Image.fromarray(file.pixel_array).convert("L")
        assert_shows(path, -values if file.PhotometricInterpretation == "MONOCHROME1" else values)


def test_public_series_are_ordered_by_position(real_data):
    folders = list(real_data.glob("covid-ct-md/*/*"))
    assert folders
    for folder in folders:
        files = list(map(pydicom.dcmread, folder.iterdir()))
        files.sort(key=lambda file: float(file.ImagePositionPatient[2]))
        assert_shows(folder, [(file.pixel_array - 1024.0).clip(max=150) for file in files])


def test_a_public_series_saved_as_nifti_gives_the_same_slices(real_data, nifti):
    folder = next(real_data.glob("covid-ct-md/*/*"))
    files = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda f: f.ImagePositionPatient[2])
    volume = np.int16([file.pixel_array for file in files]) - 1024
    assert np.array_equal(load_slices(nifti("a.nii", volume, "SRA")), load_slices(folder))


def test_public_nifti_reads_as_nibabel_says(real_data):
    (path,) = real_data.glob("formats/nifti/*.nii.gz")
    volume = nibabel.as_closest_canonical(nibabel.load(path)).get_fdata()
    assert_shows(path, volume[::-1, ::-1].T.clip(-1350, 150))
