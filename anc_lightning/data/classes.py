"""Decide which class is the positive one, on which sensitivity and precision depend."""

import re
from collections.abc import Sequence

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.spelling import fold

_HEALTHY = {"control", "controls", "hc", "healthy", "neg", "negative", "normal"}
_NEGATIONS = {"no", "non", "not", "without"}
_SICK = {"abnormal", "pos", "positive", "yes"}
_CODES = {("0", "1"), ("-1", "1"), ("-1", "+1"), ("false", "true"), ("n", "y")}  # negative first
MINUS = re.compile("[-\u2010-\u2014\u2212\uff0d]")  # as word processors and keyboards have it
# Not a sign or a decimal point: ER+ and ER-, or 1.5 and 15, are two classes.
_PUNCTUATION = re.compile(r"(?<=[^\W\d])[ _-]+(?=\w)|[.,;]$")


def bare_name(name: str) -> str:
    """The same for `NonCOVID` and `non-COVID`."""
    return _PUNCTUATION.sub("", name.casefold())


def positive_class(classes: Sequence[str], named: str | None) -> str | None:
    """The class that the user named, or that the names make plain. None for three or more."""
    if len(classes) > 2:
        if named is not None:
            raise UserError(
                f"dataset.positive has no meaning for {len(classes)} classes, whose indicators "
                "are macro averages. Leave it out."
            )
        return None
    if named is not None:
        matches = [name for name in classes if name.casefold() == named.casefold()]
        if named not in classes and len(matches) != 1:
            raise UserError(
                f"dataset.positive={named} is not a class. Choose from {first_few(classes)}."
            )
        return named if named in classes else matches[0]
    first, second = classes
    if _is_negative(first, second) == _is_negative(second, first):
        raise UserError(
            f"cannot tell whether {first} or {second} is the positive class, the one to detect. "
            "Name it with dataset.positive=NAME."
        )
    return second if _is_negative(first, second) else first


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _is_negative(name: str, other: str) -> bool:
    signed, plus = MINUS.sub("-", fold(name)), fold(other)
    if (signed, plus) in _CODES or (signed != plus and "+".join(signed.rsplit("-", 1)) == plus):
        return True  # - against +, or PCR- against PCR+
    words, others = _words(name), _words(other)
    if _HEALTHY & set(words):
        return not _NEGATIONS & set(words)  # "not_normal" is the sick class
    # A negation counts only of the other name: "non-solid" against "calcified" says nothing.
    joined, denied = "".join(words), "".join(others)
    return bool(_SICK & set(others)) or any(
        joined.replace(negation, "", 1) in (denied, "", "finding", "findings")
        for negation in _NEGATIONS
        if negation in joined
    )
