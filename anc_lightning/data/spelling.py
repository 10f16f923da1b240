"""Treat the ways in which people type one name as that name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters, and with accents in one form."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced)).strip()


def fold(text: str) -> str:
    """The same for texts that differ only in spacing, letter case or the width of letters."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def without_extension(name: str) -> str:
    return re.sub(r"\.[a-z]\w*(\.gz)?$", "", name, flags=re.IGNORECASE)


def fold_place(text: str) -> str:
    """The same too for names that differ in punctuation or accents. Site 1.1 is not site 11."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", fold(text)))
    spaced = "".join(" " if unicodedata.category(letter)[0] == "P" else letter for letter in bare)
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(spaced.split())) or text


def unify(values: Sequence[str], key: Callable[[str], str] = fold) -> list[str]:
    """Give each value the commonest spelling of those that have its `key`."""
    counts = Counter(values)
    folded = {value: key(value) for value in counts}
    commonest = {folded[value]: value for value in sorted(counts, key=lambda v: (counts[v], v))}
    return [commonest[folded[value]] for value in values]
