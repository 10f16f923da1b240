"""Time a default command alone, and two of them side by side. Writes side_by_side.csv.

The variables that steer thread pools are removed first, as a user has set none of them.
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

from experiments.benchmark.harness import HERE, Measurements, anc, new_folder, print_medians

ROUNDS = 3
COMMANDS = {
    "one fit of ANC": ["train"],
    "a sweep of estimators": ["train", "-m", "model=elm_ba,rbfnn,we_bbo,wre"],
    "audit": ["audit"],
}


def seconds(arguments: list[str], copies: int, scratch: Path) -> float:
    """Until the last copy ends. Each has a study of its own."""

    def run(study: Path) -> None:
        anc(*arguments, f"study={study}", f"cache={scratch}/cache")

    studies, started = [new_folder(scratch) for _ in range(copies)], time.perf_counter()
    with ThreadPoolExecutor(copies) as pool:
        list(pool.map(run, studies))
    return time.perf_counter() - started


def measure(scratch: Path) -> Measurements:
    for name, arguments in COMMANDS.items():
        seconds(arguments, 1, scratch)  # fills the cache
        for _ in range(ROUNDS):
            alone, pair = (seconds(arguments, copies, scratch) for copies in (1, 2))
            yield f"{name}: seconds alone", alone
            yield f"{name}: seconds for two", pair
            yield f"{name}: ratio", pair / alone


def main() -> None:
    for name in list(os.environ):
        if name.startswith(("OMP_", "GOMP_", "KMP_", "MKL_")) or "THREAD" in name:
            del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        measurements = list(measure(Path(scratch)))
    with (HERE / "side_by_side.csv").open("w") as file, redirect_stdout(file):
        print_medians(measurements)


if __name__ == "__main__":
    main()
