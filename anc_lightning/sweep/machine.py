"""Share this machine's GPUs, cores and memory among workers."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil
import torch

from anc_lightning.training.gpus import largest_card


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int  # bytes in all: what is free now would give a rerun other threads, and results
    gpus: list[str]  # as CUDA_VISIBLE_DEVICES names them
    largest_card: int = 0  # bytes

    @classmethod
    def here(cls, accelerator: str) -> "Machine":
        count = torch.cuda.device_count() if accelerator == "cuda" else 0
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else list(map(str, range(count)))
        cores = joblib.cpu_count(only_physical_cores=True)
        return cls(cores, _memory(), gpus[:count], largest_card() if count else 0)

    def workers(self, threads: int | None, memory: int) -> int:
        """One a GPU. Without GPUs, as many as the cores and three quarters of the memory hold."""
        by_memory = self.memory * 3 // 4 // memory
        return len(self.gpus) or max(1, min(self.cores // (threads or 1), by_memory))

    def threads(self, workers: int) -> int:
        return max(1, self.cores // workers)


def _memory() -> int:
    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # of a container
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    if megabytes := os.environ.get("SLURM_MEM_PER_NODE", "").lstrip("0"):  # 0 is the whole node
        limits.append(int(megabytes) * 2**20)
    return min(limits)
