"""Tell a GPU's own fault from a fit's, and give its cause and its cure."""

import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch

from anc_lightning.base.errors import UserError, first_line

_OR_THE_CPU = "To use the CPU on purpose, add trainer.accelerator=cpu (to predict, --device cpu)."
_BUILDS = "from https://pytorch.org/get-started"
_FREE_IT = "Free it (nvidia-smi lists its processes), or choose another with CUDA_VISIBLE_DEVICES"
_RETRY = "Run the command again, and if it recurs leave this GPU out of CUDA_VISIBLE_DEVICES"
_ASSERTION = "device-side assert"
# CUDA's words for the errors that every later fit would meet too.
_CURES = {
    "no kernel image": f"Install a PyTorch built for this card {_BUILDS} (cu126 for a V100)",
    "driver.*(too old|insufficient)": (
        f"Update NVIDIA's driver, or install a PyTorch for an older CUDA, such as cu126, {_BUILDS}"
    ),
    "busy or unavailable|CUDA error: out of memory|CUBLAS_STATUS_ALLOC_FAILED": _FREE_IT,
    "CUDA error: .*(illegal|launch failure|launch timed out|misaligned address|uncorrectable"
    "|hardware stack|unknown error)": _RETRY,
}
# The allocator's message gives the card's state at the moment of the failure.
_SIZE = r"([\d.]+ (?:bytes|[KMG]iB))"
_OUT_OF_MEMORY = re.compile(
    f"Tried to allocate {_SIZE}.*total capacity of {_SIZE} of which {_SIZE} is free"
    f".*allocated memory {_SIZE} is allocated by PyTorch.* {_SIZE} is reserved",
    re.DOTALL,
)
_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_PCI_DEVICES = Path("/sys/bus/pci/devices")


class UnusableGpu(UserError):
    """No fit would succeed on this process's GPU."""


class SpoiltProcess(UnusableGpu):
    """The card is sound, and a new process could use it."""


def _unusable(cause: str, cure: str, card: str | None = None) -> UnusableGpu:
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    return UnusableGpu(f"{card or f'GPU {first}'} cannot be used: {cause}. {cure}. {_OR_THE_CPU}")


def _from_error(error: BaseException) -> UnusableGpu:
    if _ASSERTION in str(error):
        return SpoiltProcess(
            "a fit tripped a device-side assert, after which its process cannot use the GPU. Mend "
            "that model, which trainer.accelerator=cpu traces to its line, or add "
            "hydra/launcher=joblib, whose workers start anew."
        )
    usual = _FREE_IT if isinstance(error, torch.OutOfMemoryError) else _RETRY
    return _unusable(first_line(error).partition(". ")[0], _cure(error) or usual)


def _cure(error: BaseException) -> str | None:
    return next((cure for words, cure in _CURES.items() if re.search(words, str(error))), None)


def has_cuda() -> bool:
    """Whether torch sees a GPU. Raises if it does not, while the machine shows one."""
    with warnings.catch_warnings(action="ignore"):  # the cause, which the error gives
        if torch.cuda.is_available():
            return True
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    is_hidden = not re.match(r"\s*(\d|GPU-|MIG-)", visible)  # as by "" or -1
    if is_hidden or not (program := shutil.which("nvidia-smi")):
        return False
    answer = _ask(program)
    if card := re.search(r"^GPU \d+: (.*?)(?: \(UUID.*)?$", answer, re.MULTILINE):
        raise _why_unseen(card[1])
    # Nodes without a card often share the system, and nvidia-smi, of those that have one.
    if "mismatch" in answer or ("couldn't communicate" in answer and _has_nvidia_card()):
        cause = f'nvidia-smi says "{answer.strip().splitlines()[0].partition(". ")[0]}"'
        raise _unusable(cause, "Restart the machine, or reinstall NVIDIA's driver", "the GPU")
    return False


def no_gpu() -> UnusableGpu:
    return UnusableGpu(
        "cuda is not available here: PyTorch sees no GPU. Check nvidia-smi and "
        f"CUDA_VISIBLE_DEVICES. {_OR_THE_CPU}"
    )


@cache
def _ask(nvidia_smi: str) -> str:
    try:
        answer = subprocess.run([nvidia_smi, "-L"], capture_output=True, timeout=60)
    except OSError:
        return ""
    except subprocess.TimeoutExpired as error:
        raise _unusable("nvidia-smi hangs", "Restart the machine", "the GPU") from error
    return (answer.stdout + answer.stderr).decode(errors="replace").replace("\r", "")


def _has_nvidia_card() -> bool:
    return any(file.read_text().strip() == "0x10de" for file in _PCI_DEVICES.glob("*/vendor"))


def _why_unseen(card: str) -> UnusableGpu:
    if not torch.version.cuda:
        cause = f"this PyTorch ({torch.__version__}) has no CUDA, like PyPI's for Windows"
        return _unusable(cause, f"Install a CUDA build {_BUILDS}", card)
    cause, cure = "PyTorch does not see it", None
    try:
        torch.cuda.init()
    except RuntimeError as error:
        cause, cure = first_line(error).partition(". ")[0], _cure(error)
    return _unusable(cause, cure or "Check CUDA_VISIBLE_DEVICES and NVIDIA's driver", card)


def check_gpu() -> None:
    """Run a kernel, since torch calls a card available that it has no kernels for.

    This takes memory on the card, so only a process that is about to use it may ask.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").add_(1).item()
    except RuntimeError as error:
        raise _from_error(error) from error


def gpu_fault(error: BaseException, is_on_gpu: bool, largest_card: int = 0) -> UnusableGpu | None:
    """What is wrong with the GPU, if a fit's error is not the fit's own.

    `largest_card` is the memory, in bytes, of the largest GPU that could take the fit instead.
    """
    for cause in _from_first(error):
        if isinstance(cause, UnusableGpu):
            return cause
        if _ASSERTION in str(cause):  # a bug, such as an index out of range, on any card
            return None
        if isinstance(cause, torch.OutOfMemoryError):
            return _lack_of_room(str(cause), largest_card)
        if isinstance(cause, RuntimeError) and "CUDA" in str(cause) and _cure(cause):
            return _from_error(cause)
    try:
        if is_on_gpu:
            check_gpu()
    except UnusableGpu as fault:
        return None if isinstance(fault, SpoiltProcess) else fault
    return None


def _from_first(error: BaseException) -> Iterator[BaseException]:
    """Cleaning up after a CUDA error raises others, so the first one counts."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    return reversed(chain)


def _lack_of_room(message: str, largest_card: int) -> UnusableGpu | None:
    """The fit is too large, unless it had under three quarters of what a card could offer."""
    if not (found := _OUT_OF_MEMORY.search(message)):
        return None
    sizes = (float(number) * _UNITS[unit] for number, unit in map(str.split, found.groups()))
    asked, total, free, allocated, reserved = sizes
    room, largest = free + allocated + reserved, max(total, largest_card)
    if room >= 0.75 * largest or allocated + asked > largest:
        return None
    cause = f"a fit ran out of memory with only {room / 2**30:.1f} GiB of {largest / 2**30:.1f}"
    return _unusable(cause, f"{_FREE_IT}, or lower protocol.batch_size")


def largest_card() -> int:
    """The memory of the largest visible GPU, in bytes. Asking takes none of it."""
    sizes = [0]
    for index in range(torch.cuda.device_count()):
        with suppress(RuntimeError, AssertionError), warnings.catch_warnings(action="ignore"):
            sizes.append(torch.cuda.get_device_properties(index).total_memory)
    return max(sizes)
