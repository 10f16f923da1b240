"""Tell a dataset's current version from those before it, and say what changed between them."""

import re
from collections import Counter
from functools import cache

import pandas as pd

from anc_lightning.data.decoding import METADATA
from anc_lightning.reporting.phrases import counted, is_leaky, listed
from anc_lightning.study.labels import Record
from anc_lightning.study.store import Study


class Versions:
    """Two datasets of one name are versions if they have one path, or mostly the same slices."""

    def __init__(self, study: Study) -> None:
        self.datasets, self._catalogue = study.datasets, cache(study.catalogue)
        # A stable sort: where a study did not record the turns, the last stored is the latest.
        by_turn = sorted(self.datasets, key=lambda key: self.datasets[key].get("turn", 0))
        self.current: dict[str, str] = {}
        for key in reversed(by_turn):
            later = (self.current[own] for own in self.current if self._are_versions(key, own))
            self.current[key] = next(later, key)

    def _are_versions(self, first: str, second: str) -> bool:
        a, b = self.datasets[first], self.datasets[second]
        if len({re.sub(r"~\d+$", "", own["label"]) for own in (a, b)}) > 1:
            return False
        if a["path"] and a["path"] == b["path"]:
            return True
        ours, theirs = (set(self._catalogue(key).digest) for key in (first, second))
        return 2 * len(ours & theirs) > max(len(ours), len(theirs))

    def rank(self, split: Record) -> tuple[bool, int]:
        """A current version takes the place of its first, and what is out of date goes last."""
        current = self.current[split["dataset"]]
        place = [self.current[key] for key in self.datasets].index(current)
        return current != split["dataset"] or is_leaky(split), place

    def history(self, key: str) -> list[str]:
        if (current := self.current[key]) != key:
            label, changes = self.datasets[current]["label"], self._changes(key, current)
            return [f"Out of date: these data were replaced by {label}, in which {changes}."]
        if earlier := [own for own in self.current if self.current[own] == key != own]:
            label, changes = self.datasets[earlier[0]]["label"], self._changes(earlier[0], key)
            return [f"These data replace {label}, whose results are out of date: {changes}."]
        return []

    def _changes(self, old: str, new: str) -> str:
        """Counts alone, since this goes wherever a report goes."""
        before, after = self._catalogue(old), self._catalogue(new)
        added, removed = _unmatched(after, before, []), _unmatched(before, after, [])
        counts = {
            "changed label": _unmatched(after, before, ["label"]) - added,
            "changed patient": _unmatched(after, before, ["patient"]) - added,
            "changed metadata": _unmatched(after, before, METADATA) - added,
            "came in": added,
            "went out": removed,
        }
        changes = [f"{counted(count, 'slice')} {what}" for what, count in counts.items() if count]
        return listed(changes) or "slices are grouped in another way"


def _unmatched(ours: pd.DataFrame, theirs: pd.DataFrame, columns: list[str]) -> int:
    """How many of our slices lack a twin with the same pixels and the same values in `columns`."""
    rows = (Counter(map(tuple, own[["digest", *columns]].to_numpy())) for own in (ours, theirs))
    return (next(rows) - next(rows)).total()
