"""Take the paths out of the labels and commands of a report that is to be shared."""

import re
from collections.abc import Sequence

from anc_lightning.base.files import digest
from anc_lightning.study.labels import Record

_FOLDER_FLAGS = {"--config-dir", "-cd", "--config-path", "-cp"}


def method_without_paths(method: Record) -> Record:
    """A user's own model may have a file among its settings, and so in its label."""
    variant = method["variant"]
    if not re.search(r"[/\\]", variant):
        return method
    neutral = f"[{digest(variant)[:6]}]"
    return method | {"variant": neutral, "label": method["label"].replace(variant, neutral)}


def arguments_without_paths(arguments: Sequence[str], private_keys: Sequence[str]) -> list[str]:
    shown = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        key, is_pair, value = argument.partition("=")
        if previous in _FOLDER_FLAGS:
            argument = "FOLDER"
        elif is_pair and (
            key.lstrip("+") in {*private_keys, *_FOLDER_FLAGS} or re.search(r"[/\\]", value)
        ):
            argument = f"{key}={re.split(r'[.+-]', key)[-1].upper()}"
        shown.append(argument)
    return shown
