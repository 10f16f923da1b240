"""Tie together files that seem to be one patient's, by their names, folders or a table's column.

A guess may be wrong, so it names no patient: it only keeps files in one fold.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from anc_lightning.data.layouts.listing import PARTS, Entry
from anc_lightning.data.links import merge, same_value
from anc_lightning.data.spelling import fold, without_extension

_MANY = 10  # so many ids in a class are not a few giant groups
_TOO_FEW = 3  # so few sets are batches, such as pt1 and pt2, and could not fill folds
_OUTSIZED = 5  # times the median id's files

_NUMBER = r"[ _#-]*(\d+)(?![\da-f]{4})"  # not the start of a hash
_WORD_START = r"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z][a-z]))"
_ANNOUNCED = re.compile(
    rf"{_WORD_START}(?i:(?:patient|paciente|pat|pt|participant|subject|subj|sub|person|case|mrn|pid)"
    rf"[ _-]?(?:id|no|nr)?{_NUMBER})"
)
# A small p after another number is likelier a page, as in 2020.02.25.20021568-p23-108.
_INITIAL = re.compile(r"(?:(?<![^\W_])(?:P|p(?=0\d))|^(?:\D*[\W_])?p)[_-]?(\d+)(?![\da-f]{4})")
_SLICE = re.compile(r"(?<![^\W\d_])(?:slice|frame|z)[ _-]?\d+", re.IGNORECASE)
_COUNTER = re.compile(r"(.+?)(?:[ _-]+\(?|\()(?:s|sl|im|img|image|ct)?\d+\)?")
_VISIT = re.compile(r"([ _-]+([^\W\d].*|(19|20)\d\d-?\d\d-?\d\d))?")  # a word or a date
# Not a year, a date or a setting such as 120kV.
_SERIAL = re.compile(r"(?<!\d)(?!(19|20)\d\d(\d{4})?(?!\d)|\d+ ?(kvp?|mas?|mm|px)(?![a-z]))\d{3}")


class _Guess(NamedTuple):
    source: str
    ids: list[str]  # of each file; empty where it has none


def join_visits(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """The patient folders P001_baseline and P001_followup are likely one person's."""
    people = defaultdict(list)
    for name in {entry.patient for entry in entries if fold(entry.patient) == fold(entry.folder)}:
        found = _ANNOUNCED.search(name) or _INITIAL.search(name)
        if found and _VISIT.fullmatch(name[found.end() :]):
            people[fold(name[: found.end()])].append(name)
    units = {name: id_ for id_, names in people.items() if len(names) > 1 for name in names}
    if len(people) < 2 or not units:  # one id alone is a common prefix
        return list(entries), []
    note = f"Patient folders that begin with another's id, and share its fold: {len(units):,}."
    return [e._replace(unit=e.unit or units.get(e.patient, "")) for e in entries], [note]


def join_by_guessed_ids(
    entries: Sequence[Entry], is_dicom: Sequence[bool], columns: Mapping[str, Mapping[str, str]]
) -> tuple[list[Entry], list[str]]:
    """Give one `unit` to files with no patient that share an id. `columns` hold ids by path."""
    rows = [row for row, entry in enumerate(entries) if not entry.patient]
    if not rows:
        return list(entries), []
    unnamed = [entries[row] for row in rows]
    sets = merge(np.arange(len(rows)), same_value(pd.Series([entry.unit for entry in unnamed])))
    sources = []
    for source, ids in _guesses(unnamed, [is_dicom[row] for row in rows], columns):
        links = same_value(pd.Series(ids))
        before, joined = len(set(sets)), merge(sets, links)
        alone = len(set(merge(np.arange(len(rows)), links)))
        # Slice numbers cut across patients, and together the two would chain everything up.
        if max(_TOO_FEW, min(before, alone) / 2) < len(set(joined)) < before:
            sets = joined
            sources.append(source)
    if not sources:
        return list(entries), []
    units = dict(zip(rows, sets, strict=True))
    # A folder that is one person's may also hold files that have a patient.
    renamed = {entries[row].unit: f"guess {units[row]}" for row in rows if entries[row].unit}
    tied = [
        e._replace(unit=f"guess {units[row]}" if row in units else renamed.get(e.unit, e.unit))
        for row, e in enumerate(entries)
    ]
    note = (
        f"Patient ids were guessed from {' and '.join(dict.fromkeys(sources))}: {len(rows):,} "
        f"files make {len(set(sets)):,} sets, each kept in one fold. For results per patient, "
        "name the ids with dataset.patient_pattern or dataset.columns.patient. "
        "dataset.patient_pattern=none stops the guessing."
    )
    return tied, [note]


def _guesses(
    entries: Sequence[Entry], is_dicom: Sequence[bool], columns: Mapping[str, Mapping[str, str]]
) -> Iterator[_Guess]:
    """The surest first: ids that a word announces, then the rest by how many there are."""
    classes = defaultdict(list)
    for row, entry in enumerate(entries):
        classes[entry.label].append(row)
    by_class = list(classes.values())
    folders = [entry.path.split("/")[:-1] for entry in entries]
    names = [without_extension(entry.path.rpartition("/")[2]) for entry in entries]
    for source, ids in [
        ("folder names", [_announced(chain) for chain in folders]),
        ("file names", [_announced([name]) for name in names]),
    ]:
        found = [{ids[row] for row in rows} - {""} for rows in by_class]
        yield _Guess(source, _only(ids, set().union(*(own for own in found if len(own) > 1))))

    # Scanners number DICOM files by series and image, as in 1-001.dcm.
    names = ["" if dicom else name for name, dicom in zip(names, is_dicom, strict=True)]
    stems = list(map(_stem, names))
    counted = {stem for name, stem in zip(names, stems, strict=True) if _SLICE.search(name)}
    shorter = [short if re.search(r"\d", short := _stem(stem)) else "" for stem in stems]
    guesses = [
        _Guess("folder names", _patient_folders(folders, by_class)),
        _Guess("file names", _believed(stems, by_class, _serials(stems) | counted)),
        _Guess("file names", _believed(shorter, by_class, set())),  # patient_scan_slice
    ]
    for heading, cells in columns.items():
        ids = [_plain(cells.get(entry.path, "")) for entry in entries]
        labels = Counter(id_ for rows in by_class for id_ in {ids[row] for row in rows})
        of_one_class = {id_ for id_, count in labels.items() if count == 1}  # as no slice number is
        guesses.append(_Guess(f"the column '{heading}'", _believed(ids, by_class, of_one_class)))
    yield from sorted(guesses, key=lambda guess: -len(set(guess.ids)))


def _announced(names: Sequence[str]) -> str:
    """The number in P001_2, patient-1 or sub-01."""
    for name in names:
        if found := _ANNOUNCED.search(name) or _INITIAL.search(_SLICE.sub("", name)):
            return _plain(found[1])
    return ""


def _stem(name: str) -> str:
    """A name without its slice's number: 017 of 017_3 or z003_017. Empty if it has none."""
    if _SLICE.search(name):
        return fold(_SLICE.sub("", name)).strip(" _-")
    found = _COUNTER.fullmatch(fold(name))
    return found[1] if found else ""


def _plain(text: str) -> str:
    return text.lstrip("0") or "0" if text.isdecimal() else fold(text)


def _serials(ids: Sequence[str]) -> set[str]:
    return set(filter(_SERIAL.search, set(ids)))


def _only(ids: Sequence[str], kept: set[str]) -> list[str]:
    return [id_ if id_ in kept else "" for id_ in ids]


def _patient_folders(folders: Sequence[list[str]], by_class: Sequence[list[int]]) -> list[str]:
    """Each class's outermost folders that could be patients. Those within may be series."""
    chains = [[name for name in map(fold, chain) if name not in PARTS] for chain in folders]
    ids, pending = [""] * len(chains), list(by_class)
    for depth in range(max(map(len, chains))):
        names = [chain[depth] if depth < len(chain) else "" for chain in chains]
        serials, in_all = _serials(names), len(set(names) - {""})
        for rows in list(pending):
            if kept := _plausible([names[row] for row in rows], serials, in_all, len(names)):
                pending.remove(rows)
                for row in rows:
                    ids[row] = names[row] if names[row] in kept else ""
    return ids


def _believed(ids: Sequence[str], by_class: Sequence[list[int]], likely: set[str]) -> list[str]:
    """An id that is plausible in one class holds in all, since a patient may be in several."""
    kept, in_all, repeats = set[str](), len(set(ids) - {""}), False
    for rows in by_class:
        found = [ids[row] for row in rows]
        plausible = _plausible(found, likely, in_all, len(ids))
        kept |= plausible
        repeats |= sum(id_ in plausible for id_ in found) > len(plausible)
    return _only(ids, kept if repeats else set())  # else they are rows, numbered anew in each class


def _plausible(ids: Sequence[str], likely: set[str], in_all: int, files: int) -> set[str]:
    """Those of a class's ids that could be patients, and not a few batches or a common prefix.

    The dataset has `in_all` ids and `files` files. `likely` ids need less company.
    """
    sizes = Counter(filter(None, ids))
    if len(sizes) < 2:
        return set()
    limit = max(files / _MANY, _OUTSIZED * median(sizes.values()))
    sizes = Counter({id_: size for id_, size in sizes.items() if size <= limit})
    is_rule = sizes.total() > len(ids) / 2  # and not the chance look of a few names
    are_many = len(sizes) >= (3 if sizes.keys() <= likely else _MANY)
    return set(sizes) if is_rule and (are_many or max(sizes.values()) <= in_all) else set()
