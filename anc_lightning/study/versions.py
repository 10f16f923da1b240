"""Tell which of a study's results a later command has put out of date, and what changed."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache

import pandas as pd

from anc_lightning.data.decoding import METADATA
from anc_lightning.models.building import RESIZE
from anc_lightning.study.labels import Record, flatten
from anc_lightning.study.store import Study


def is_leaky(split: Record) -> bool:
    """Whether its fits, which 0.1.0 stored, trained on patients that they held out."""
    return bool(split.get("shared")) and "left_out" not in split


class Versions:
    """Of several versions, the current one is that which a command used last."""

    def __init__(self, study: Study) -> None:
        self.study, self._catalogue = study, cache(study.catalogue)
        self._current = _latest(study.datasets, self._are_one_dataset)

    def _are_one_dataset(self, first: str, second: str) -> bool:
        """They have one name, and either one source or some slices that they disagree on."""
        a, b = self.study.datasets[first], self.study.datasets[second]
        if len({re.sub(r"~\d+$", "", own["label"]) for own in (a, b)}) > 1:
            return False
        for sweep in self.study.sweeps:  # which sets its datasets side by side on purpose
            if {first, second} <= {self.study.splits[s]["dataset"] for s, _ in sweep["methods"]}:
                return False
        if a["path"] and all(a.get(key) == b.get(key) for key in ("path", "series", "per_scan")):
            return True
        ours, theirs = self._catalogue(first), self._catalogue(second)
        is_alike = 2 * (apart := _unmatched(ours, theirs, [])) < len(ours)
        return is_alike and _unmatched(ours, theirs, ["label", "patient", "site"]) > apart

    def rank(self, split: Record) -> tuple[bool, int]:
        """A current dataset takes the place of its first version. What is out of date goes last."""
        current = self._current[split["dataset"]]
        place = [self._current[key] for key in self.study.datasets].index(current)
        return current != split["dataset"] or is_leaky(split), place

    def history(self, dataset: str) -> list[str]:
        labels = {key: own["label"] for key, own in self.study.datasets.items()}
        if (current := self._current[dataset]) != dataset:
            changes = self._changes(dataset, current)
            return [f"Out of date: these data were replaced by {labels[current]}: {changes}."]
        if earlier := [key for key in self._current if self._current[key] == dataset != key]:
            label, changes = labels[earlier[0]], self._changes(earlier[0], dataset)
            return [f"These data replace {label}, whose results are out of date: {changes}."]
        return []

    def successors(self, split: str) -> dict[str, str]:
        """The label that replaces each method whose training was mended or features changed."""
        methods = {key: m for key, m in self.study.methods.items() if self.study.fits(split, key)}
        current = _latest(methods, lambda a, b: _are_one_method(methods[a], methods[b]))
        return {key: methods[new]["label"] for key, new in current.items() if new != key}

    def _changes(self, old: str, new: str) -> str:
        """Counts alone, since this goes wherever a report goes."""
        before, after = self._catalogue(old), self._catalogue(new)
        added = _unmatched(after, before, [])
        counts = {
            "changed label": _unmatched(after, before, ["label"]) - added,
            "changed patient": _unmatched(after, before, ["patient"]) - added,
            "changed metadata": _unmatched(after, before, METADATA) - added,
            "came in": added,
            "went out": _unmatched(before, after, []),
        }
        changes = [f"{n} slice{'s' * (n > 1)} {what}" for what, n in counts.items() if n]
        return ", ".join(changes) or "slices are grouped in another way"


def _latest(records: Mapping[str, Record], are_one: Callable[[str, str], bool]) -> dict[str, str]:
    """Each key's current version, latest first. Without turns, the last stored is the latest."""
    current: dict[str, str] = {}
    for key in sorted(records, key=lambda key: records[key].get("turn", 0))[::-1]:
        current[key] = next((current[later] for later in current if are_one(key, later)), key)
    return current


def _are_one_method(first: Record, second: Record) -> bool:
    """An edit to a model's code alone makes a rival, which the user may want to compare."""
    a, b = (flatten(own["settings"]) for own in (first, second))
    changed = {key for key in a | b if a.get(key) != b.get(key)}
    if "revision" in changed:  # what came with the mended rule
        changed -= {"code", "values.dataset", f"model.network.{RESIZE}"}
    names = [(own["model"], (own["ablation"] or {}).get("name")) for own in (first, second)]
    return names[0] == names[1] and bool(changed) and changed <= {"revision", "values.digest"}


def _unmatched(ours: pd.DataFrame, theirs: pd.DataFrame, columns: list[str]) -> int:
    """How many of our slices lack a twin with the same pixels and the same values in `columns`."""
    rows = (Counter(map(tuple, own[["digest", *columns]].to_numpy())) for own in (ours, theirs))
    return (next(rows) - next(rows)).total()
