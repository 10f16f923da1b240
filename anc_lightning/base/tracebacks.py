"""Tell an error in the user's own code from one in ours, in a library or in the settings."""

import inspect
import sys
import sysconfig
import traceback
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_NOT_THE_USERS = [
    *(Path(__file__).parents[2] / ours for ours in ("anc_lightning", "hydra_plugins", "tests")),
    Path(sysconfig.get_path("stdlib")),
]


class Fault(NamedTuple):
    place: str  # the file and the line
    traceback: str  # from where the user's code begins


def users_fault(error: BaseException | None) -> Fault | None:
    """Where `error`, or what caused it, passed through the user's code."""
    while error is not None:
        if isinstance(error, SyntaxError) and _is_users(error.filename):  # which has no frame
            text = "".join(traceback.format_exception_only(error))
            return Fault(f"{error.filename}, line {error.lineno}", text)
        frames = list(traceback.walk_tb(error.__traceback__))
        lines = [
            f"{frame.f_code.co_filename}, line {line}"
            if _is_users(frame.f_code.co_filename)
            else ""
            for frame, line in frames
        ]
        places = lines if any(lines) else [_inherited_forward(frame) for frame, _ in frames]
        if found := list(filter(None, places)):
            # A negative limit keeps that many of the last frames.
            parts = traceback.format_exception(error, limit=places.index(found[0]) - len(frames))
            return Fault(found[-1], "".join(parts))
        error = error.__cause__
    return None


def _inherited_forward(frame: FrameType) -> str:
    """A user's `nn.Sequential` whose layers do not fit together fails in no line of its own."""
    if frame.f_code.co_name != "forward":
        return ""
    network = type(frame.f_locals.get("self"))
    file = getattr(sys.modules.get(network.__module__), "__file__", None)
    try:
        return f"{file}, line {inspect.getsourcelines(network)[1]}" if _is_users(file) else ""
    except OSError:  # a class that a function made
        return ""


def _is_users(file: str | None) -> bool:
    path = Path(file or "")
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_known = is_installed or any(map(path.is_relative_to, _NOT_THE_USERS))
    return path.suffix == ".py" and path.stem != "sitecustomize" and not is_known and path.is_file()
