"""Time the train command beside a plain and a hand-tuned loop, on the CPU. Prints CSV.

Every arm is a process of its own, and the arms alternate. docs/speed.md explains each row.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

BATCH_SIZE = 16
TRAIN = [sys.executable, "-m", "anc_lightning.train"]
PEER = [sys.executable, str(Path(__file__).with_name("peer.py"))]
# 144 training slices, in nine full batches, and 16 to validate on.
FIT = ["dataset.patients=44", "protocol.folds=11", "protocol.epochs=4"]
TINY = ["dataset.patients=8", "dataset.slices=2", "protocol.folds=2", "protocol.size=32"]
EXTRA_FITS = 20

Measurements = Iterator[tuple[str, float]]


class Finished(NamedTuple):
    output: str
    seconds: float
    gigabytes: float


def execute(command: list[str], status: int = 0) -> Finished:
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, code, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(code) != status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Finished(output, time.perf_counter() - started, usage.ru_maxrss * unit / 1e9)


def train(folder: Path, *overrides: str) -> tuple[Finished, Path]:
    study = Path(tempfile.mkdtemp(dir=folder))
    places = [f"study={study}", f"cache={folder}", "trainer.accelerator=cpu"]
    return execute([*TRAIN, *places, *overrides]), study


def training_speed(folder: Path, size: int) -> Measurements:
    steps = max(5, 5 * (256 // size) ** 2)
    peers = {}
    for loop in ("plain", "hand-tuned"):
        finished = execute([*PEER, loop, str(size), str(BATCH_SIZE), str(steps)])
        peers[loop] = float(finished.output.split()[-1])
        yield f"{size} px: {loop} loop (img/s)", peers[loop]

    finished, study = train(
        folder, *FIT, f"protocol.size={size}", f"protocol.batch_size={BATCH_SIZE}"
    )
    (fit,) = study.glob("fits/*/*/*")
    slices = json.loads((fit / "fit.json").read_text())["trained_on"]
    with (fit / "curves.csv").open() as file:
        epochs = [float(row["seconds"]) for row in csv.DictReader(file)]
    rate = slices * len(epochs[1:]) / sum(epochs[1:])  # the peers' warm-up is not timed either
    yield f"{size} px: train command (img/s)", rate
    for loop, peer in peers.items():
        yield f"{size} px: train command / {loop} loop", rate / peer
    yield (
        f"{size} px: train command from start to exit (img/s)",
        slices * len(epochs) / finished.seconds,
    )
    yield f"{size} px: train command peak memory (GB)", finished.gigabytes


def overheads(folder: Path) -> Measurements:
    few, many = (
        train(folder, "-m", *TINY, "protocol.epochs=1", f"protocol.runs={runs}")[0].seconds
        for runs in (1, 1 + EXTRA_FITS // 2)
    )
    yield "each further one-step fit of a sweep (s)", (many - few) / EXTRA_FITS
    yield "--help (s)", execute([*TRAIN, "--help"]).seconds
    yield (
        "mistyped key (s)",
        execute([*TRAIN, "+experiment=ablation_na", "protocol.epoch=1"], 1).seconds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="*", default=[256, 64])
    options = parser.parse_args()

    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        for number in range(options.rounds):
            print(f"round {number + 1} of {options.rounds}", file=sys.stderr)
            speeds = [training_speed(Path(name), size) for size in options.sizes]
            for measurements in [*speeds, overheads(Path(name))]:
                for what, value in measurements:
                    results[what].append(value)
    print("measurement,median,lowest,highest")
    for what, values in results.items():
        print(f"{what},{median(values):.2f},{min(values):.2f},{max(values):.2f}")


if __name__ == "__main__":
    main()
