"""Run 200 fits in one process, with heatmaps and offline W&B runs. Needs Linux.

Prints a CSV row every 20 fits, for the command and for W&B's service.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

SWEEP = (
    "-m protocol.size=32 protocol.epochs=1 protocol.runs=101 protocol.folds=2 dataset.patients=12 "
    "dataset.slices=2 report.page=false trainer.accelerator=cpu trainer.threads=1"
)


def usage(pid: int | str) -> str:
    folder = Path("/proc", str(pid))
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    megabytes = int(status["VmRSS"].split()[0]) * 1024 // 10**6
    return f"{megabytes},{len(list((folder / 'fd').iterdir()))},{int(status['Threads'])}"


def main() -> None:
    print("fits,memory_mb,files,threads,wandb_memory_mb,wandb_files,wandb_threads")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "anc_lightning.train", *SWEEP.split(), f"study={folder}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            for fits, _ in enumerate((line for line in process.stdout if ": done in" in line), 1):
                if fits % 20 == 0:
                    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
                    (service,) = (pid for file in lists for pid in file.read_text().split())
                    print(f"{fits},{usage(process.pid)},{usage(service)}", flush=True)
        sys.exit(process.returncode)


if __name__ == "__main__":
    main()
