"""Failures that end a command with a short message instead of a traceback."""

import difflib
import logging
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from anc_lightning.base.tracebacks import users_fault

FULL_ERROR = "HYDRA_FULL_ERROR"
USERS_FULL_ERROR = "ANC_FULL_ERROR"  # holds the user's value while a command sets Hydra's itself


class UserError(ValueError):
    """Input that the user can fix. The message names the file or key, the cause and the way out."""


def first_few(items: Sequence[object], limit: int = 5) -> str:
    """List the start of a sequence that may be too long for a one-line message."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Suggest the nearest known word, or list them where none is near."""
    choices = list(known)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {first_few(choices, 12)}."


def first_line(error: BaseException) -> str:
    """A library's message without the advice and context that follow it."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


@contextmanager
def blaming(key: str, way_out: str = "Check its settings") -> Iterator[None]:
    """Turn whatever building a part raises into one line that names it."""
    logging.getLogger("hydra.utils").setLevel(logging.CRITICAL)  # it logs what it then raises
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the user's own class may raise anything
        if fault := users_fault(error):
            raise UserError(f"{key} failed in your own code, at {fault.place}.") from error
        cause = " ".join(
            str(error if isinstance(error, ImportError) else error.__cause__ or error).split()
        )[:300].rstrip(".")
        raise UserError(f"cannot build {key}: {cause or first_line(error)}. {way_out}.") from error


def explain(error: Exception) -> str:
    """The line that tells the user about an error, after a traceback if their code raised it."""
    is_ours = isinstance(error, UserError)
    fault = users_fault(error.__cause__ if is_ours else error)
    shown = fault.traceback if fault else ""
    if os.environ.get(USERS_FULL_ERROR, os.environ.get(FULL_ERROR)) == "1":
        shown = "".join(traceback.format_exception(error))
    if is_ours:
        return f"{shown}error: {error}"
    if fault:
        return f"{shown}error: your own code failed at {fault.place}."
    return f"{shown}error: {error}. Check the path, its permissions and the free disk space."


@contextmanager
def short_errors() -> Iterator[None]:
    """End the command with one line and status 1 on an error that the user can fix."""
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError | OSError) or users_fault(error):
            sys.exit(explain(error))
        raise
    except KeyboardInterrupt:
        sys.exit(130)
