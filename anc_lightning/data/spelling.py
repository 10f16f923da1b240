"""Treat the ways in which people type one name as that name."""

import unicodedata
from collections import Counter
from collections.abc import Sequence


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters, and with accents in one form."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced)).strip()


def fold(text: str) -> str:
    """The same for texts that differ only in spacing, letter case or the width of letters."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def unify(values: Sequence[str]) -> list[str]:
    """Give each value the commonest spelling of those that `fold` alike."""
    counts = Counter(values)
    folded = {value: fold(value) for value in counts}
    commonest = {folded[value]: value for value in sorted(counts, key=lambda v: (counts[v], v))}
    return [commonest[folded[value]] for value in values]
