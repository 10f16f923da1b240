"""Rename classes as the user asks, and refuse one class that goes by two names."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from anc_lightning.base.errors import UserError, did_you_mean, first_few
from anc_lightning.data.classes import bare_name
from anc_lightning.data.layouts.listing import Entry
from anc_lightning.data.spelling import fold, tidy


def rename_classes(entries: list[Entry], renames: Sequence[tuple[str, str]]) -> list[Entry]:
    """A class that is renamed to nothing is left out."""
    labels = {label: fold(label) for label in sorted({entry.label for entry in entries} - {""})}
    if unknown := [old for old, _ in renames if fold(old) not in labels.values()]:
        raise UserError(
            f"dataset.classes names {unknown[0]}, which is not a label of the dataset. "
            f"{did_you_mean(unknown[0], labels)}"
        )
    names = {fold(old): tidy(new) for old, new in renames}

    def renamed(entry: Entry) -> Entry:
        if name := names.get(labels.get(entry.label, ""), entry.label):
            return entry._replace(label=name)
        return entry._replace(left_out=entry.left_out or "of a class that dataset.classes drops")

    return [renamed(entry) if entry.label else entry for entry in entries]


def refuse_two_spellings(classes: Sequence[str]) -> None:
    spelt: dict[str, str] = {}
    for name in classes:
        if (other := spelt.setdefault(bare_name(name), name)) != name:
            raise UserError(
                f"the labels '{other}' and '{name}' differ only in punctuation. Join them with "
                f"{_setting({name: other})}, or spell them further apart if they are two classes."
            )


def refuse_names_by_part(entries: Collection[Entry], settled: Collection[str]) -> None:
    """Two classes that never share a part of the split are likely one, named anew in test/.

    The user has vouched for the `settled` names.
    """
    parts = defaultdict(set)
    for label, part in {(entry.label, entry.part) for entry in entries if entry.part}:
        parts[label].add(part)
    sizes = Counter(part for found in parts.values() for part in found)
    names = sorted(name for name in parts if all(sizes[part] > 1 for part in parts[name]))
    trained = [name for name in names if "train" in parts[name]]
    vouched = set(map(fold, settled))
    strays = {
        name: rivals
        for name in names
        if name not in trained and fold(name) not in vouched
        if (rivals := [other for other in trained if not parts[name] & parts[other]])
    }
    if not strays:
        return
    twins = {name: _twin(name, rivals) for name, rivals in strays.items()}
    renames = {name: "CLASS" for name, twin in twins.items() if not twin}
    for twin in filter(None, dict.fromkeys(twins.values())):
        alike = [twin, *(name for name in twins if twins[name] == twin)]
        shortest = min(alike, key=len)
        renames |= {name: shortest for name in alike if name != shortest}
    missing = sorted({rival for rivals in strays.values() for rival in rivals})
    first = next(iter(strays))
    raise UserError(
        f"the parts of the split name their classes differently: train has {first_few(missing)} "
        f"where another part has {first_few(list(strays))}. Join them with {_setting(renames)}, "
        f"or write {first}={first} there for a class of its own."
    )


def _twin(name: str, rivals: Sequence[str]) -> str:
    """The rival that begins as the name does, or is spelt much like it. Empty if none is."""
    bare, spelt = bare_name(name), {bare_name(rival): rival for rival in rivals}
    longer = [rival for rival in spelt if rival.startswith(bare) or bare.startswith(rival)]
    alike = get_close_matches(bare, longer or spelt, 1, 0 if longer or len(spelt) == 1 else 0.5)
    return spelt[alike[0]] if alike else ""


def _setting(renames: dict[str, str]) -> str:
    return "dataset.classes=" + shlex.quote(",".join(map("=".join, renames.items())))
