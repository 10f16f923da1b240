"""Scans that the tests draw and save themselves."""

from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.uid import CTImageStorage, generate_uid

from anc_lightning.data.dataset import Files, load_dataset
from anc_lightning.data.preprocessing import Crop


@pytest.fixture
def load():
    def call(root, size=32, crop=0, layout="auto", positive=None, **options):
        source = Files(layout, Path(root), **options)
        return load_dataset(source, size, Crop(*[crop] * 4), positive, Path("cache"))

    return call


@pytest.fixture
def chest():
    """Hounsfield units (slice, row, column), feet first: a body with unequal lungs, on a bed."""
    rng = np.random.default_rng(0)

    def draw(slices=3, lungs=None):
        y, x = np.mgrid[:40, :48]
        volume = np.full((slices, 40, 48), -1000)
        volume[:, np.hypot((y - 17) / 15, (x - 24) / 21) < 1] = 40
        volume[:, 35:39, 4:44], volume[:, 36:38, 6:42] = 100, -900
        air = (np.hypot(y - 16, x - 14) < 8) | (np.hypot(y - 18, x - 33) < 6)
        for number in range(slices) if lungs is None else lungs:
            volume[number][air] = -800
        return (volume + rng.integers(-20, 21, volume.shape)).astype(np.int16)

    return draw


@pytest.fixture
def dicom():
    def save(path, stored, **tags):
        file = pydicom.Dataset()
        mode = tags.pop("PhotometricInterpretation", "MONOCHROME2")
        file.set_pixel_data(np.ascontiguousarray(stored), mode, stored.itemsize * 8)
        defaults = {"SOPClassUID": CTImageStorage, "Modality": "CT"}
        for name, value in (defaults | tags).items():
            if value is not None:
                setattr(file, name, value)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        file.save_as(path, enforce_file_format=True)
        return Path(path)

    return save


@pytest.fixture
def series(dicom):
    """A file per slice, whose names and instance numbers are not in the order of position."""

    def save(folder, volume, step=2.5, **tags):
        uid = generate_uid(entropy_srcs=[str(folder), str(tags)])
        order = np.random.default_rng(1).permutation(len(volume))
        for number, image in enumerate(volume):
            defaults = {
                "StudyInstanceUID": generate_uid(entropy_srcs=[str(folder)]),
                "SeriesInstanceUID": uid,
                "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
                "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
                "ImagePositionPatient": [0, 0, step * number - 20],
                "InstanceNumber": int(order[number]),
                "RescaleSlope": 1,
                "RescaleIntercept": -1024,
            }
            dicom(Path(folder) / f"{uid[-6:]}-{order[number]}", image + 1024, **defaults | tags)
        return Path(folder)

    return save


@pytest.fixture
def nifti():
    def save(path, volume, axes="RAS"):
        # NIfTI's x and y point the other way from DICOM's.
        image = nibabel.Nifti1Image(volume.T, np.diag([-0.7, -0.7, 2.5, 1]))
        codes = map(nibabel.orientations.axcodes2ornt, ("LPS", axes))
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        image.as_reoriented(nibabel.orientations.ornt_transform(*codes)).to_filename(path)
        return Path(path)

    return save
