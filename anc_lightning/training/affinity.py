"""Keep a fit's threads on different cores, so that a busy machine slows it only by its share.

oneDNN's bfloat16 gradients spin until all threads arrive. Beside another process, Linux may put two
of them on one core, where each such wait then lasts a whole time slice.
"""

import ctypes
import os
import threading
from contextlib import suppress
from typing import Any

import pytorch_lightning as pl
import torch


class SpreadThreads(pl.Callback):
    """Gives each of torch's threads its own share of the allowed cores, for the length of a fit."""

    def __init__(self) -> None:
        self.threads: list[int] = []
        self.allowed: list[int] = []

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if module.device.type != "cpu" or not hasattr(os, "sched_setaffinity"):
            return
        self.allowed = sorted(os.sched_getaffinity(0))
        if 1 < torch.get_num_threads() <= len(self.allowed):
            self.threads = _openmp_threads()
        with suppress(OSError):  # a sandbox may forbid it
            for number, thread in enumerate(self.threads):
                os.sched_setaffinity(thread, self.allowed[number :: len(self.threads)])

    def on_train_batch_end(self, *_: Any) -> None:
        # OpenMP may replace its threads, and new ones would all inherit the main thread's share.
        if not all(os.access(f"/proc/self/task/{thread}", os.F_OK) for thread in self.threads):
            self._release()

    def on_train_end(self, *_: Any) -> None:
        self._release()

    def on_exception(self, *_: Any) -> None:
        self._release()

    def _release(self) -> None:
        """Of all the process's threads, since those that began meanwhile have inherited a share."""
        for task in os.scandir("/proc/self/task") if self.threads else []:
            with suppress(OSError):
                os.sched_setaffinity(int(task.name), self.allowed)
        self.threads = []


def _openmp_threads() -> list[int]:
    """The system's ids of torch's threads. Empty if the user binds them, or without OpenMP."""
    openmp, threads = ctypes.CDLL(torch._C.__file__), []
    if hasattr(openmp, "GOMP_parallel") and not openmp.omp_get_proc_bind():
        note = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
            lambda _: threads.append(threading.get_native_id())
        )
        openmp.GOMP_parallel(note, None, torch.get_num_threads(), 0)
    return sorted(threads)
