"""Writes that appear whole or not at all, and digests that name content."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """A short name for any JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slug(label: str) -> str:
    """A short piece of a file name, whatever the label holds."""
    return re.sub(r"[^\w+]+", "-", label)[:40].strip("-")


def user_path(text: str | Path) -> Path:
    """Expand a leading ~, which a shell leaves alone in KEY=~/folder."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises on a folder "~old")


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut can leave a renamed file empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say where a write failed: the error of a full disk names no file."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        with naming(path):
            yield temporary
            flush_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
