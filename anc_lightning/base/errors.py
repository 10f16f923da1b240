"""Failures that end a command with a short message instead of a traceback."""

import difflib
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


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
        cause = " ".join(
            str(error if isinstance(error, ImportError) else error.__cause__ or error).split()
        )[:300].rstrip(".")
        raise UserError(f"cannot build {key}: {cause or first_line(error)}. {way_out}.") from error


def explain(error: UserError | OSError) -> str:
    """The line that tells the user about an error."""
    if isinstance(error, UserError):
        return f"error: {error}"
    return f"error: {error}. Check the path, its permissions and the free disk space."


@contextmanager
def short_errors() -> Iterator[None]:
    """End the command with one line and status 1 on an error that the user can fix."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(explain(error))
    except KeyboardInterrupt:
        sys.exit(130)
