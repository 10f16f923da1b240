"""Time the train command beside a plain and a hand-tuned loop, on the CPU. Prints CSV.

Every arm is a process of its own, and the arms alternate. docs/speed.md explains each row.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from experiments.benchmark.harness import HERE, Measurements, anc, new_folder, print_medians, python

BATCH_SIZE = 16
# 144 training slices, in nine full batches, and 16 to validate on.
FIT = ["dataset.patients=44", "protocol.folds=11", f"protocol.batch_size={BATCH_SIZE}"]
TINY = ["dataset.patients=8", "dataset.slices=2", "protocol.size=32", "protocol.epochs=1"]


class Case(NamedTuple):
    model: str
    size: int
    epochs: int  # of the command
    steps: int  # of a peer


CASES = {
    f"{case.model}-{case.size}": case
    for case in [
        Case("anc", 256, 8, 4),
        Case("anc", 128, 6, 10),
        Case("anc", 64, 16, 40),
        Case("resnet18", 128, 8, 12),
        Case("dcnn_sp", 128, 32, 200),
    ]
}


def training_speed(folder: Path, name: str) -> Measurements:
    (model, size, epochs, steps), peers = CASES[name], {}
    for loop in ("plain", "hand-tuned"):
        finished = python(HERE / "peer.py", loop, model, size, BATCH_SIZE, steps)
        peers[loop] = float(finished.output.split()[-1])
        yield f"{name}: {loop} loop (img/s)", peers[loop]

    study, own = new_folder(folder), [f"protocol.size={size}", f"protocol.epochs={epochs}"]
    places = [f"study={study}", f"cache={folder}", "trainer.accelerator=cpu"]
    finished = python(HERE / "timed_train.py", f"model={model}", *FIT, *own, *places)
    (fit,) = study.glob("fits/*/*/*")
    slices = json.loads((fit / "fit.json").read_text())["trained_on"]
    with (fit / "curves.csv").open() as file:
        # The peers' warm-up is not timed either.
        seconds = sum([float(row["seconds"]) for row in csv.DictReader(file)][1:])
    rate = slices * (epochs - 1) / seconds
    yield f"{name}: train command (img/s)", rate
    for loop, peer in peers.items():
        yield f"{name}: train command / {loop} loop", rate / peer
    yield f"{name}: framework (%)", 100 - 100 * float(finished.output.split()[-1]) / seconds
    yield f"{name}: from start to exit (img/s)", slices * epochs / finished.seconds
    yield f"{name}: peak memory (GB)", finished.gigabytes


def sweep_speed(folder: Path) -> Measurements:
    """Both arms skip the page, which a process for each fit would draw twenty times."""
    tiny = [*TINY, "protocol.folds=2", "protocol.runs=10", "report.page=false", f"cache={folder}"]
    together = anc("train", "-m", *tiny, f"study={new_folder(folder)}").seconds
    study, fits = new_folder(folder), [(run, fold) for run in range(10) for fold in range(2)]
    apart = sum(
        anc("train", *tiny, f"study={study}", f"run={run}", f"fold={fold}").seconds
        for run, fold in fits
    )
    yield "20 tiny fits: one sweep (s)", together
    yield "20 tiny fits: a process each (s)", apart
    yield "20 tiny fits: a process each / one sweep", apart / together


def measure(folder: Path, rounds: int, cases: list[str]) -> Measurements:
    for _ in range(rounds):
        for name in filter(CASES.__contains__, cases):
            yield from training_speed(folder, name)
        yield "--help (s)", anc("train", "--help").seconds
        yield "mistyped key (s)", anc("train", "protocol.epoch=1", status=1).seconds
    if "sweep" in cases:  # which is a sum of twenty already
        yield from sweep_speed(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cases", nargs="+", choices=[*CASES, "sweep"], default=[*CASES, "sweep"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        print_medians(measure(Path(name), options.rounds, options.cases))


if __name__ == "__main__":
    main()
