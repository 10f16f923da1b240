"""Time the reading of a dataset, cold and cached, and its audit, with their memory. Prints CSV.

Each load is a process of its own, timed after its imports. Cold means that our cache is empty:
the system may still hold the files in memory. 100,000 slices need 9 GB of memory and of disk.
"""

import argparse
import csv
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from anc_lightning.auditing.audit import audit
from anc_lightning.data.dataset import Files, load_dataset
from anc_lightning.data.preprocessing import Crop
from anc_lightning.reporting.audit_page import write_audit

SIZE = 256
PER_PATIENT = 20


def load(root: Path, cache: Path, audited: bool) -> tuple[int, float, float]:
    """Slices, seconds and peak GB."""
    start = time.perf_counter()
    dataset = load_dataset(Files("auto", root), SIZE, Crop(), None, cache)
    if audited:
        write_audit(cache / "audit", root.name, dataset, audit(dataset))
    seconds = time.perf_counter() - start
    dataset.pixels.max()  # as training will, touch every page
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return len(dataset.pixels), seconds, peak


def measure(name: str, root: Path, repeats: int, scratch: Path | None) -> list[list[object]]:
    results: dict[str, list[tuple[int, float, float]]] = {"cold": [], "cached": [], "audit": []}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=scratch) as cache:
            for state, runs in results.items():
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    runs.append(pool.apply(load, (root, Path(cache), state == "audit")))
            size = sum(file.stat().st_size for file in Path(cache).glob("*.npz")) / 1e9
    rows: list[list[object]] = []
    for state, runs in results.items():
        slices, seconds, peaks = zip(*runs, strict=True)
        rows.append(
            [name, state, slices[0], *(f"{x:.2f}" for x in (median(seconds), max(peaks), size))]
        )
    return rows


def draw(root: Path, count: int) -> None:
    """Small smooth pictures with no ids, so that their groups have to be inferred."""
    rng = np.random.default_rng(0)
    for patient in range(count // PER_PATIENT):
        folder = root / ("COVID", "Normal")[patient % 2]
        folder.mkdir(exist_ok=True)
        shared = rng.integers(0, 170, (8, 8), np.uint8)
        for number in range(PER_PATIENT):
            coarse = Image.fromarray(shared + rng.integers(0, 86, (8, 8), np.uint8))
            coarse.resize((48, 48)).save(folder / f"{patient}-{number}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, nargs="*", default=[], help="such as UCSD's folder")
    parser.add_argument("--slices", type=int, nargs="*", default=[], help="such as 25000 100000")
    parser.add_argument("--repeats", type=int, default=5, help="for --data")
    parser.add_argument("--scratch", type=Path, help="a folder for temporary files")
    arguments = parser.parse_args()
    output = csv.writer(sys.stdout, lineterminator="\n")
    output.writerow(["data", "state", "slices", "seconds", "peak_gb", "cache_gb"])
    for root in arguments.data:
        output.writerows(measure(root.name, root, arguments.repeats, arguments.scratch))
    for count in arguments.slices:
        sys.stdout.flush()
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            draw(Path(folder), count)
            output.writerows(measure("random", Path(folder), 1, arguments.scratch))


if __name__ == "__main__":
    main()
