"""Signal a sweep at random moments, then compare its predictions with an unbroken one's.

Prints a CSV row for each signal sent. Needs Linux. The interruptions are chained: each command
goes on with the study that the last one left, and a new study follows one that is nearly done.
"""

import argparse
import csv
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from itertools import count
from pathlib import Path

SWEEP = (
    "-m protocol.size=32 protocol.epochs=3 protocol.runs=16 protocol.folds=3 dataset.patients=12 "
    "dataset.slices=2 report.page=false trainer.accelerator=cpu trainer.threads=1 "
    "trainer.checkpoint_seconds=0"
)
FITS = 48


def processes_with(mark: str) -> list[int]:
    """Those that inherited `mark` in their environment, whoever their parent now is."""
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark.encode() in file.read_bytes():
                found.append(int(file.parent.name))
    return found


def send(process: subprocess.Popen[str], number: signal.Signals) -> None:
    """A terminal gives Ctrl-C to the whole group. The others go to the command alone."""
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)


def start(study: Path, launcher: str, mark: str) -> subprocess.Popen[str]:
    arguments = [*SWEEP.split(), f"study={study}", f"hydra/launcher={launcher}"]
    return subprocess.Popen(
        [sys.executable, "-m", "anc_lightning.train", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"ANC_MARK": mark},
        start_new_session=True,
    )


def stored(study: Path) -> int:
    return len(list(study.glob("fits/*/*/run*")))


def finish(study: Path) -> bytes:
    process = start(study, "basic", "")
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    return (study / "report" / "predictions.csv").read_bytes()


def interrupt(
    study: Path, number: signal.Signals, launcher: str, rng: random.Random
) -> dict[str, object]:
    """Importing takes most of so small a sweep, so three moments in four come once it trains."""
    mark, started, before = uuid.uuid4().hex, time.monotonic(), stored(study)
    process = start(study, launcher, mark)
    if is_early := rng.random() < 0.25:
        time.sleep(rng.uniform(0, 15))
    else:
        while stored(study) == before and process.poll() is None:
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 1.5))
    assert process.poll() is None, process.communicate()
    send(process, number)
    sent = time.monotonic()
    process.wait()
    ended = time.monotonic()
    while (left := processes_with(mark)) and time.monotonic() < ended + 30:
        time.sleep(0.05)
    gone = time.monotonic()
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    return {
        "signal": number.name,
        "launcher": launcher,
        "counted_from": "start" if is_early else "a new fit",
        "sent_at_s": round(sent - started, 1),
        "fits_stored": stored(study),
        "status": process.returncode,
        "stderr_lines": len(process.communicate()[1].splitlines()),
        "exited_in_s": round(ended - sent, 1),
        "all_gone_in_s": round(gone - sent, 1),
        "processes_left": len(left),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moments", type=int, default=20, help="for each signal")
    moments, rng = parser.parse_args().moments, random.Random(0)
    launchers = ["basic"] * 4 + ["joblib"] + ["basic"] * 3 + ["submitit_local", "joblib"]
    trials = [
        (number, launchers[moment % len(launchers)])
        for moment in range(moments)
        for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
    ]
    writer = None
    with tempfile.TemporaryDirectory() as folder:
        unbroken = finish(Path(folder, "unbroken"))
        for chain in count():
            study, rows = Path(folder, f"study{chain}"), []
            while trials and stored(study) < FITS - 8:  # so that no signal comes too late
                rows.append(interrupt(study, *trials.pop(0), rng))
            outcome = {"study": chain, "same_predictions": finish(study) == unbroken}
            if not writer:
                writer = csv.DictWriter(sys.stdout, [*rows[0], *outcome], lineterminator="\n")
                writer.writeheader()
            writer.writerows(row | outcome for row in rows)
            sys.stdout.flush()
            if not trials:
                return


if __name__ == "__main__":
    main()
