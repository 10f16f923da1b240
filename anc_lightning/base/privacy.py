"""Keep paths out of what may leave the machine: labels, W&B's configs and shared reports."""

import re
from collections.abc import Sequence
from typing import Any

from anc_lightning.base.files import digest

_SEPARATOR = re.compile(r"[/\\]")
_HUB_NAME = re.compile(r"\bhf[-_]hub:[\w.-]+/[\w.-]+")  # timm's name for a model on Hugging Face
_FOLDER_FLAGS = {"--config-dir", "-cd", "--config-path", "-cp"}


def may_be_path(text: str) -> bool:
    return bool(_SEPARATOR.search(_HUB_NAME.sub("", text)))


def without_paths(value: Any) -> Any:
    """A setting, in which any text that may be a path gives way to a digest of it."""
    if isinstance(value, dict):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_paths, value))
    is_path = isinstance(value, str) and may_be_path(value)
    return f"path-{digest(value)[:6]}" if is_path else value


def arguments_without_paths(arguments: Sequence[str], private_keys: Sequence[str]) -> list[str]:
    """A command line with a placeholder for each path, and for each private key's value."""
    shown = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        key, _, value = argument.partition("=")
        if previous in _FOLDER_FLAGS:
            argument = "FOLDER"
        elif key.lstrip("+") in {*private_keys, *_FOLDER_FLAGS} or may_be_path(value):
            argument = f"{key}={re.split(r'[.+-]', key)[-1].upper()}"
        shown.append(argument)
    return shown
