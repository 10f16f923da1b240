"""Load a file of the cache or else make it, and drop the files that nothing uses any more."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

from anc_lightning.base.files import replacing

Value = TypeVar("Value")

_KEPT_SECONDS = 30 * 86400
# An entry, or what a killed write left of one. The folder may also hold the user's own files.
_OURS = re.compile(r"([0-9a-f]{16}|\.[0-9a-f]{32})\.(json|npy|npz)")


def load_or_make(
    path: Path,
    load: Callable[[Path], Value | None],
    make: Callable[[], Value],
    save: Callable[[Path, Value], object],
) -> Value:
    """A file is made again if it is missing or damaged, or if `load` gives None."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        if (value := load(path)) is not None:
            with suppress(OSError):
                path.touch()  # marks it as in use
            return value
    value = make()
    # The cache only saves time, so a full or read-only one must not stop a study.
    with suppress(OSError), replacing(path) as temporary:
        _prune(path.parent)
        save(temporary, value)
    return value


def _prune(folder: Path) -> None:
    for file in folder.iterdir():
        with suppress(OSError):
            if _OURS.fullmatch(file.name) and time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                file.unlink()
