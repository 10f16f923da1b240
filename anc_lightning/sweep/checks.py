"""Refuse a value that is out of range, or not one of a key's choices."""

from collections.abc import Collection

from anc_lightning.base.errors import UserError


def within(key: str, value: float | None, low: float, high: float | None = None) -> None:
    if value is not None and not low <= value <= (value if high is None else high):
        allowed = f"{low} or more" if high is None else f"from {low} to {high}"
        raise UserError(f"{key}={value} is out of range. It must be {allowed}.")


def one_of(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"{key}={value} is not known. Choose from {', '.join(choices)}.")
