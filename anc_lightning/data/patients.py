"""Say whose each file is: by a table, else by DICOM's PatientID, else by its folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from anc_lightning.data.layouts.listing import Entry
from anc_lightning.data.readers.headers import Header

_PLACEHOLDER = re.compile(
    r"anon(ym\w*?(ous|i[sz]ed|e)|ym)?|de-?identified|removed|redacted|unknown|none|null|n/?a"
    r"|patient ?(id)?|no ?id|[\W_x]*",
    re.IGNORECASE,
)


def usable_ids(
    entries: Sequence[Entry], headers: Sequence[Header], may_be_one_patient: bool
) -> tuple[list[str], list[str]]:
    """Each file's PatientID, empty where anonymisation has spoilt it, and notes on that."""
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
        "is empty in {:,} DICOM files": sum(not header.patient for header in unstated),
    }
    return usable, [f"PatientID {what.format(count)}." for what, count in counts.items() if count]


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
