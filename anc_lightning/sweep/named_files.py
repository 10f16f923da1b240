"""Digest the files and folders that a config names, such as weights and tables."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from anc_lightning.base.files import digest, user_path
from anc_lightning.base.outputs import STUDY_INDEX
from anc_lightning.base.privacy import may_be_path
from anc_lightning.base.source import LIBRARIES


def file_digests(config: object, target: str = "anc_lightning") -> Iterator[str]:
    """`config` holds arguments for `target`.

    A plain word counts only as an argument of the user's code. Our own ids must not depend on
    whether the working directory has a folder named `anc` or `haar`.
    """
    if isinstance(config, dict):
        for key, value in config.items():
            if key != "_target_":
                yield from file_digests(value, config.get("_target_", target))
    elif isinstance(config, list):
        for item in config:
            yield from file_digests(item, target)
    elif isinstance(config, str):
        text = config.removeprefix("local-dir:")  # timm's name for a model in a folder
        counts = text != config or may_be_path(text) or target.partition(".")[0] not in LIBRARIES
        path = user_path(text)
        # Path's own methods raise on a text that is too long for a name.
        if (counts or path.suffix) and os.path.isfile(path):  # noqa: PTH113
            yield _file_digest(path)
        elif counts and os.path.isdir(path) and not Path.cwd().is_relative_to(path.resolve()):  # noqa: PTH112
            files = {file.relative_to(path).as_posix(): _file_digest(file) for file in _files(path)}
            yield digest(files)


def _files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Without what changes by itself: hidden files, Python's caches, and studies."""
    if (real := folder.resolve()) in above or (folder / STUDY_INDEX).is_file():
        return
    for path in folder.iterdir():
        if not path.name.startswith((".", "__pycache__")):
            if path.is_dir():
                yield from _files(path, above | {real})
            elif path.is_file():
                yield path


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
