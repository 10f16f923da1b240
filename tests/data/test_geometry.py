"""Slices come upright from every format, and a mask lands on its lesion or is refused."""

import zlib
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
from PIL import Image

from anc_lightning.base.errors import UserError
from anc_lightning.data import load_slices
from anc_lightning.data.alignment import mask_turn
from anc_lightning.data.readers import open_frames, read_header

# How an upright volume is stored, the cosines that say so, and where its first pixel then lies.
VIEWS = {
    "LP": (lambda v: v, [1, 0, 0, 0, 1, 0], (10, 30)),
    "RA": (lambda v: v[:, ::-1, ::-1], [-1, 0, 0, 0, -1, 0], (104, 108)),
    "RP": (lambda v: v[:, :, ::-1], [-1, 0, 0, 0, 1, 0], (104, 30)),
    "PR": (lambda v: v[:, :, ::-1].swapaxes(1, 2), [0, 1, 0, -1, 0, 0], (104, 30)),
}
PLACED = np.array([[-2.0, 0, 0, -10], [0, -2, 0, -30], [0, 0, 5, -20], [0, 0, 0, 1]])


def save(path, voxels, affine):
    nibabel.Nifti1Image(voxels, affine).to_filename(path)
    return path


def assert_upright(path, volume):
    read = open_frames(Path(path))
    assert np.array_equal([read(n).unclipped for n in range(len(volume))], volume)


@pytest.fixture
def case(chest, series, load):
    class Case:
        volume, lesion = chest(3), np.zeros((3, 40, 48), np.uint8)
        lesion[0, 12:16, 10:17] = 1

        def dicom(self, view, slices=3):
            store, cosines, corner = VIEWS[view]
            for number, image in enumerate(store(self.volume)[:slices]):
                tags = {"ImageOrientationPatient": cosines, "PixelSpacing": [2, 2]}
                tags |= {"SeriesInstanceUID": "1.2", "SeriesDescription": "chest"}
                series("set/a", [image], ImagePositionPatient=[*corner, 5 * number - 20], **tags)
            return "a"

        def check(self, scan, mask):
            Image.new("L", (9, 9)).save("set/b.png")
            Path("set/t.csv").write_text(f"path,label,mask\n{scan},COVID,{mask}\nb.png,Normal,\n")
            dataset = load("set/t.csv")
            ((row, found),) = dataset.lesions(range(len(dataset.pixels)))
            assert np.array_equal(dataset.raw(row), self.volume[0].clip(max=150))
            assert np.array_equal(found, self.lesion[0])
            return dataset.catalogue["mode"][row]

    Path("set").mkdir()
    return Case()


@pytest.mark.parametrize("view", VIEWS)
def test_turned_dicom_comes_upright_with_a_mask_that_is_right_in_space(case, view):
    save("set/m.nii", case.lesion.T, PLACED)
    assert case.check(case.dicom(view), "m.nii").endswith("16" if view == "LP" else view)


@pytest.mark.parametrize("view", ["RA", "PR"])
def test_a_picture_is_turned_with_the_dicom_that_it_was_drawn_on(case, view):
    Image.fromarray(VIEWS[view][0](case.lesion)[0]).save("set/m.png")
    case.check(case.dicom(view, 1), "m.png")


@pytest.mark.parametrize("axes", [(2, 1, 0), (0, 1, 2), (1, 2, 0)])
def test_a_bare_array_follows_dicom_by_voxel(case, axes):
    save("set/m.nii", VIEWS["PR"][0](case.lesion).transpose(axes), np.eye(4))
    case.check(case.dicom("PR"), "m.nii")


def test_a_bare_array_follows_a_volume_by_voxel(case):
    turn = [[1, -1], [2, 1], [0, -1]]
    nibabel.Nifti1Image(case.volume.T, PLACED).as_reoriented(turn).to_filename("set/a.nii")
    save("set/m.nii", nibabel.apply_orientation(case.lesion.T, turn), np.eye(4))
    case.check("a.nii", "m.nii")


@pytest.mark.parametrize(("entry", "value"), [((0, 3), 40), ((2, 3), -10), ((1, 1), -3)])
def test_a_mask_of_another_place_is_refused(case, entry, value):
    affine = PLACED.copy()
    affine[entry] = value
    save("set/m.nii", case.lesion.T, affine)
    with pytest.raises(UserError, match=r"m\.nii does not match its scan"):
        case.check(case.dicom("LP"), "m.nii")


def test_a_bare_square_mask_of_dicom_is_refused(case):
    case.volume = case.volume[:, :, :40]
    save("set/m.nii", case.lesion[:, :, :40].T, np.eye(4))
    with pytest.raises(UserError, match="rows from its columns"):
        case.check(case.dicom("LP"), "m.nii")


def test_an_array_of_slices_is_read_as_axial_or_refused(chest):
    square = np.pad(chest(6), [(0, 0), (4, 4), (0, 0)], "edge")
    assert_upright(save("a.nii", square, np.eye(4)), square)
    with pytest.raises(UserError, match=r"b\.nii .*not axial"):
        load_slices(save("b.nii", chest(6), np.eye(4)))


def test_a_bare_volume_that_is_axial_as_it_says_stays_so(chest):
    volume = chest(40, lungs=range(22, 40))  # as many slices as rows
    assert_upright(save("a.nii", volume.T, np.diag([-1.0, -1, 1, 1])), volume)
    square = np.pad(volume, [(0, 0), (4, 4), (0, 0)], "edge")
    assert_upright(save("b.nii", square, np.eye(4)), square)

    # A lesion from head to foot, on one side, would by itself pass for an array of slices.
    lesion = np.zeros(volume.shape, np.uint8)
    lesion[:, 12:16, 10:17] = 1
    save("m.nii", lesion.T, np.diag([-1.0, -1, 1, 1]))
    turn = mask_turn(read_header(Path("m.nii")), read_header(Path("a.nii")))
    assert np.array_equal(open_frames(Path("m.nii"), turn)(0).pixels, lesion[0])

    padded = np.pad(chest(6)[:, :, 8:40], [(2, 2), (0, 0), (0, 0)], constant_values=-1024)
    assert len(load_slices(save("c.nii", padded.T, np.eye(4)))) == 10


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
def test_nrrd_is_turned_by_its_space(chest, name):
    volume = chest()
    ways = [[0, 0, 5], [2, 0, 0], [0, -2, 0]]
    header = {"space": "right-anterior-superior", "space directions": ways}
    nrrd.write(name, volume[:, :, ::-1].swapaxes(1, 2), header | {"space origin": [1, 2, 3]})
    assert_upright(name, volume)
    assert len(load_slices(".")) == 3


@pytest.mark.parametrize("data", ["LOCAL", "a.zraw"])
def test_metaimage_is_turned_by_its_matrix(chest, data):
    volume = chest()
    voxels = zlib.compress(VIEWS["PR"][0](volume).astype(">i2").tobytes())
    header = (
        "ObjectType = Image\nNDims = 3\nBinaryDataByteOrderMSB = True\nCompressedData = True\n"
        "TransformMatrix = 0 1 0 -1 0 0 0 0 1\nOffset = 1 2 3\nElementSpacing = 2 2 5\n"
        f"DimSize = 40 48 3\nElementType = MET_SHORT\nElementDataFile = {data}\n"
    )
    Path("a.zraw").write_bytes(voxels)
    Path("a.mhd").write_bytes(header.encode() + voxels * (data == "LOCAL"))
    assert_upright("a.mhd", volume)
    assert len(load_slices(".")) == 3
    Path("a.mhd").write_text(header.replace(data, "../a.zraw"))
    with pytest.raises(UserError, match="one file beside it"):
        load_slices("a.mhd")


def test_a_nifti_pair_is_read_once_by_either_name(chest):
    volume = chest()
    nibabel.Nifti1Pair(volume.T, PLACED).to_filename("a.img")
    assert_upright("a.hdr", volume)
    assert_upright("a.img", volume)
    assert len(load_slices(".")) == 3
