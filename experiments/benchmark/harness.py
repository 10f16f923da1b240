"""What the benchmarks share: commands in processes of their own, and medians of rounds as CSV."""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).parent
Measurements = Iterator[tuple[str, float]]


class Finished(NamedTuple):
    output: str
    seconds: float
    gigabytes: float


def python(*arguments: object, status: int = 0) -> Finished:
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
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


def anc(*arguments: object, status: int = 0) -> Finished:
    return python("-m", "anc_lightning", *arguments, status=status)


def new_folder(parent: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=parent))


def print_medians(measurements: Iterable[tuple[str, float]]) -> None:
    results = defaultdict(list)
    for what, value in measurements:
        print(f"{what}: {value:.2f}", file=sys.stderr)
        results[what].append(value)
    print("measurement,rounds,median,lowest,highest")
    for what, values in results.items():
        print(f"{what},{len(values)},{median(values):.2f},{min(values):.2f},{max(values):.2f}")
