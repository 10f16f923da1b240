"""What every command and worker settles before a numerical library loads."""

import io
import os
import sys

from anc_lightning.base.offline import forbid_update_checks

# Idle threads would spin on the cores that another command needs. Each library reads its
# variable once, as it loads.
_SLEEP_WHEN_IDLE = {
    "OMP_WAIT_POLICY": "PASSIVE",  # torch, scikit-learn and MKL
    "OPENBLAS_THREAD_TIMEOUT": "4",  # NumPy and SciPy: the shortest wait, of 2**4 cycles
}


def prepare_process() -> None:
    """The user's own values win. Child processes inherit the result."""
    if "OMP_WAIT_POLICY" not in os.environ:
        # Long enough to catch a network's next layer. Sleeping at once costs a third of its speed.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    for name, value in _SLEEP_WHEN_IDLE.items():
        os.environ.setdefault(name, value)
    forbid_update_checks()
    # Windows writes a log in its code page, which may lack the letters of a class or a path.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def is_starting_a_command() -> bool:
    """Whether `python -m anc_lightning...` is importing the package on its way to the module."""
    if sys.argv[:1] != ["-m"]:  # which Python holds there until it has found the module
        return False
    module = sys.orig_argv[-len(sys.argv)]
    name = module.partition("m")[2] if module.startswith("-") else module  # as in -umNAME
    return name.partition(".")[0] == "anc_lightning"
