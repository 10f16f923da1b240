"""Say whose each file is: by a table, a pattern, DICOM's PatientID or its folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.layouts.listing import NO_PATTERN, Entry
from anc_lightning.data.readers.headers import Header
from anc_lightning.data.spelling import fold_place, tidy

ISSUED_BY = " @ "  # between an id that several hospitals have given, and the one that gave it
_PLACEHOLDER = re.compile(
    r"anon(ym\w*?(ous|i[sz]ed|e)|ym)?|de-?identified|removed|redacted|unknown|none|null|n/?a"
    r"|patient ?(id)?|no ?id|[\W_x]*",
    re.IGNORECASE,
)


def match_pattern(entries: list[Entry], pattern: str | None) -> tuple[list[Entry], list[str]]:
    """Take the patients that no table states from each file's name or, failing that, its path."""
    if not pattern or pattern == NO_PATTERN:
        return entries, []
    compiled = re.compile(pattern)

    def patient(path: str) -> str:
        if not (found := compiled.search(path.rpartition("/")[2]) or compiled.search(path)):
            return ""
        if "patient" in compiled.groupindex:
            return tidy(found["patient"] or "")
        return tidy("-".join(filter(None, found.groups())) if compiled.groups else found[0])

    ids = [patient(entry.path) for entry in entries]
    if not any(ids):
        raise UserError(
            "dataset.patient_pattern matches no file, such as "
            f"{first_few([entry.path for entry in entries], 3)}. Correct it, or leave it out."
        )
    unmatched = f", and none in {ids.count(''):,} files" if "" in ids else ""
    note = f"dataset.patient_pattern finds {len(set(ids) - {''}):,} patients{unmatched}."
    return [e._replace(patient=e.patient or p) for e, p in zip(entries, ids, strict=True)], [note]


def usable_ids(
    entries: Sequence[Entry], headers: Sequence[Header], may_be_one_patient: bool
) -> tuple[list[str], list[str]]:
    """Each file's PatientID, empty where anonymisation has spoilt it, and notes on that."""
    headers = _with_issuers(headers)
    ids = {header.patient for header in headers if header.patient}
    is_stuck = len(ids) == 1 and not may_be_one_patient
    spoilt = ids if is_stuck else set(filter(_PLACEHOLDER.fullmatch, ids))
    by_class: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for entry, header in zip(entries, headers, strict=True):
        if header.patient:
            by_class[entry.label].add((header.patient, entry.folder))
    for pairs in by_class.values():  # each class may have been anonymised on its own
        if len(pairs) > 2 and len(alike := {patient for patient, _ in pairs}) == 1:
            spoilt = spoilt | alike

    in_series: dict[str, set[str]] = defaultdict(set)
    files = Counter(header.patient for header in headers)
    for entry, header in zip(entries, headers, strict=True):
        if header.series and header.series.uid and files[header.patient] == 1:
            in_series[f"{entry.path.rpartition('/')[0]} {header.series.uid}"].add(header.patient)
    # Some anonymisers make a new id for every file of a series.
    spoilt = spoilt.union(*(found for found in in_series.values() if len(found) > 1))

    usable = ["" if header.patient in spoilt else header.patient for header in headers]
    unstated = [h for e, h in zip(entries, headers, strict=True) if h.series and not e.patient]
    counts = {
        "is ignored in {:,} DICOM files, where anonymisation has spoilt it": sum(
            header.patient in spoilt for header in unstated
        ),
        "is told apart by IssuerOfPatientID in {:,} DICOM files": sum(
            ISSUED_BY in header.patient and header.patient not in spoilt for header in unstated
        ),
        "is empty in {:,} DICOM files": sum(not header.patient for header in unstated),
    }
    return usable, [f"PatientID {what.format(count)}." for what, count in counts.items() if count]


def issuer_of(header: Header) -> str:
    return "" if _PLACEHOLDER.fullmatch(header.issuer) else fold_place(header.issuer)


def _with_issuers(headers: Sequence[Header]) -> list[Header]:
    """Two hospitals' patient 1 become 1 @ bern and 1 @ geneva. In doubt they stay one patient.

    InstitutionName cannot tell, since a patient who is transferred may keep their id.
    """
    issuers: dict[str, set[str]] = defaultdict(set)
    signs: dict[tuple[str, str], set[str]] = defaultdict(set)  # that two issuers mean one person
    for header in headers:
        issuers[header.patient].add(issuer := issuer_of(header))
        examination = (header.series.study or header.series.uid) if header.series else ""
        for sign in filter(None, (examination, header.born)):
            signs[header.patient, sign].add(issuer)
    doubtful = {patient for (patient, _), found in signs.items() if len(found) > 1}
    doubtful |= {
        p for p, found in issuers.items() if any(a in b for a, b in permutations(found, 2))
    }
    shared = {
        patient
        for patient, found in issuers.items()
        if len(found) > 1 and "" not in found and not _PLACEHOLDER.fullmatch(patient)
    } - doubtful
    return [
        replace(h, patient=f"{h.patient}{ISSUED_BY}{issuer_of(h)}") if h.patient in shared else h
        for h in headers
    ]


def assign_patients(entries: Sequence[Entry], ids: Sequence[str]) -> tuple[list[Entry], list[str]]:
    """Fill in each file's patient, with notes on folders that disagree with the ids in them."""
    inside: dict[tuple[str, str], set[str]] = defaultdict(set)
    for entry, patient in zip(entries, ids, strict=True):
        if entry.folder and patient:
            inside[entry.label, entry.folder].add(patient)
    folders = Counter(label for label, _ in inside)
    # Pictures and volumes beside one patient's DICOM are that patient's.
    sole = {place: min(found) for place, found in inside.items() if len(found) == 1}
    # Many folders of few ids are patients with an id for each visit. Few of many are hospitals.
    visits = {place for place, found in inside.items() if 1 < len(found) < folders[place[0]]}
    assigned = []
    for entry, patient in zip(entries, ids, strict=True):
        place = (entry.label, entry.folder)
        patient = entry.patient or patient or sole.get(place, entry.folder)
        assigned.append(
            entry._replace(patient=patient, unit=entry.folder if place in visits else entry.unit)
        )

    repeats = len({(name, patient) for (_, name), patient in sole.items()}) - len({*sole.values()})
    hospitals = len(inside) - len(sole) - len(visits)
    counts = {
        "Folders with a few PatientIDs, which are kept in one fold": len(visits),
        "Folders with many PatientIDs, each taken for a patient": hospitals,
        "Folders that repeat another's PatientID, and count as that patient": repeats,
    }
    return assigned, [f"{what}: {count:,}." for what, count in counts.items() if count]
