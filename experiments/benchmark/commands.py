"""Time each command from start to exit, on small, odd and large inputs. Prints CSV.

ANC is trained for one epoch on each of two folds at 32 pixels, so that the rest shows.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom.uid import CTImageStorage, generate_uid

from anc_lightning.data.phantom import draw_patient
from experiments.benchmark.harness import Measurements, anc, new_folder, print_medians

FIT = ["protocol=quick", "protocol.size=32", "protocol.epochs=1", "protocol.folds=2"]


def pictures(root: Path, count: int, classes: int, sides: tuple[int, int]) -> None:
    """Smooth random pictures, five to a patient, whose sides vary within `sides`."""
    rng = np.random.default_rng(0)
    for number in range(count):
        patient = number // 5
        folder = root / f"class-{patient % classes}" / f"patient-{patient}"
        folder.mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(rng.integers(0, 256, (12, 12), np.uint8))
        width, height = rng.integers(*sides, 2).tolist()
        coarse.resize((width, height)).save(folder / f"{number}.png", compress_level=1)


def dicom(root: Path, patients: int, length: int) -> None:
    """A series of `length` slices of 512 x 512 for each patient."""
    for patient in range(patients):
        folder, series = root / f"class-{patient % 2}" / f"patient-{patient}", generate_uid()
        folder.mkdir(parents=True)
        slices = draw_patient(0, patient, 4, bool(patient % 2))[0].repeat(2, 1).repeat(2, 2)
        for number in range(length):
            file = pydicom.Dataset()
            stored = 5 * np.roll(slices[number * 4 // length], number, 1).astype(np.uint16)
            file.set_pixel_data(stored, "MONOCHROME2", 16)
            file.SOPClassUID, file.SeriesInstanceUID = CTImageStorage, series
            file.Modality, file.PatientID, file.InstanceNumber = "CT", folder.name, number
            file.RescaleSlope, file.RescaleIntercept = 1, -1024
            file.save_as(folder / f"{number}.dcm", enforce_file_format=True)


INPUTS: dict[str, Callable[[Path], None]] = {
    "20 odd pictures": partial(pictures, count=20, classes=2, sides=(301, 1500)),
    "2000 DICOM files": partial(dicom, patients=20, length=100),
    "25000 pictures in five classes": partial(pictures, count=25000, classes=5, sides=(90, 140)),
}


def measure(folder: Path) -> Measurements:
    for name, write in INPUTS.items():
        write(scans := new_folder(folder))
        study, export = new_folder(folder), new_folder(folder)
        data = ["dataset=custom", f"dataset.path={scans}", f"study={study}", f"cache={folder}"]
        positive = [] if "five" in name else ["dataset.positive=class-1"]
        commands: dict[str, list[object]] = {
            "audit": [*data, *positive, *FIT],
            "train": ["-m", *data, *positive, *FIT, "report.page=false"],
            "report": [study],
            "export": [study, "--out", export],
            "predict": [export, scans, "--out", new_folder(folder)],
        }
        for command, arguments in commands.items():
            finished = anc(command, *arguments)
            yield f"{name}: {command} (s)", finished.seconds
            yield f"{name}: {command} (GB)", finished.gigabytes


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        print_medians(measure(Path(name)))


if __name__ == "__main__":
    main()
