"""Choose the device, and the fastest way to train on it. None of this is part of a method."""

import ctypes
import platform
import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Literal, cast

import torch
from torch import Tensor, nn

from anc_lightning.base.errors import UserError
from anc_lightning.training.convolution import tune_convolutions
from anc_lightning.training.gpus import check_gpu, has_cuda, no_gpu
from anc_lightning.training.pooling import tune_pooling

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]

# From glibc's malloc.h.
_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = 1, -1, -3, -4


@dataclass(frozen=True)
class Hardware:
    accelerator: str
    precision: Precision
    threads: int

    def __str__(self) -> str:
        threads = f", {self.threads} thread{'s' * (self.threads > 1)}"
        return f"{self.accelerator}, {self.precision}{threads if self.accelerator == 'cpu' else ''}"


def choose_hardware(accelerator: str, precision: str, threads: int | None) -> Hardware:
    """Settle each `auto`, which never means the CPU beside a GPU that cannot be used."""
    present = {
        "cuda": accelerator in ("auto", "cuda") and has_cuda(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [name for name, available in present.items() if available]
    if accelerator == "auto":
        accelerator = usable[0]
    if accelerator == "cuda" and not present["cuda"]:
        raise no_gpu()
    if accelerator not in usable:
        raise UserError(
            f"trainer.accelerator={accelerator} is not available here. Use {' or '.join(usable)}."
        )
    if precision == "auto":
        precision = _native_precision(accelerator)
    elif precision == "16-mixed" and accelerator != "cuda":  # Lightning would use bfloat16 instead
        raise UserError(
            f"trainer.precision=16-mixed needs CUDA, not {accelerator}. Use trainer.precision=auto."
        )
    return Hardware(accelerator, cast(Precision, precision), threads or torch.get_num_threads())


def _native_precision(accelerator: str) -> Precision:
    """Emulated half precision is slower than float32, so only native instructions count."""
    if accelerator == "cuda":
        with warnings.catch_warnings(action="ignore"):  # of missing kernels, which check_gpu finds
            if torch.cuda.is_bf16_supported(including_emulation=False):
                return "bf16-mixed"
            return "16-mixed" if torch.cuda.get_device_capability() >= (7, 0) else "32-true"
    is_native = accelerator == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if is_native else "32-true"


def check_device(hardware: Hardware) -> None:
    """For the process that is about to use it."""
    if hardware.accelerator == "cuda":
        check_gpu()


def full_precision() -> AbstractContextManager[None]:
    """On a GPU, float32 convolutions would otherwise keep only ten bits."""
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)


def tune_process(hardware: Hardware) -> None:
    """Change process-wide settings. Commands call this; importing the package never does."""
    torch.set_num_threads(hardware.threads)
    if hardware.accelerator == "cuda":
        # By default cuDNN rounds float32 to ten bits, from Ampere on.
        torch.backends.cudnn.allow_tf32 = hardware.precision != "32-true"
    if hardware.accelerator == "cpu":
        # Otherwise every large activation is mapped afresh, and page faults take half of a step.
        _set_allocator({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1})
        _set_allocator({_M_MXFAST: 0})  # small free chunks keep large neighbours from merging


def stop_heap_growth() -> None:
    """Once the heap holds a whole step, map what no longer fits, and give it back after use.

    glibc cannot reuse a hole for an aligned tensor of the same size, so its heap would creep up.
    """
    _set_allocator({_M_MMAP_MAX: 65536, _M_MMAP_THRESHOLD: 32 * 2**20})


def heap_end() -> int:
    """The address at which glibc's heap ends, or 0 with another allocator."""
    return int(glibc.sbrk(ctypes.c_ssize_t(0))) if (glibc := _glibc()) else 0


def _set_allocator(options: dict[int, int]) -> None:
    if glibc := _glibc():
        for option, value in options.items():
            glibc.mallopt(option, value)


@cache
def _glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    glibc = ctypes.CDLL(None)
    glibc.sbrk.restype = ctypes.c_size_t
    return glibc


def memory_format(hardware: Hardware) -> torch.memory_format:
    """On MPS, batch norm's backward pass has been wrong in channels-last. Grad-CAM needs it too."""
    return torch.contiguous_format if hardware.accelerator == "mps" else torch.channels_last


def tune_network(network: nn.Module, hardware: Hardware) -> None:
    """Speed `network` up in place, without changing its function or its parameters' names."""
    network.to(memory_format=memory_format(hardware))
    if hardware.precision == "16-mixed":
        network.register_forward_pre_hook(_evaluate_in_float32)
    if hardware.accelerator == "cpu":
        tune_pooling(network)
        if hardware.precision == "bf16-mixed" or torch.backends.cpu.get_cpu_capability() == "AVX2":
            tune_convolutions(network)


def _evaluate_in_float32(network: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """No scaler guards validation, and float16 rounds a divisor such as DCNN-SP's 1e-12 to 0."""
    if not network.training:
        torch.set_autocast_enabled(inputs[0].device.type, False)  # until the step's autocast ends
