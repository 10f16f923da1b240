"""Join a clinical sheet, with a row per patient, to scans by folder name or by PatientID."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.layouts.columns import has_plain_ids, known, row_entries
from anc_lightning.data.layouts.listing import PARTS, Entry
from anc_lightning.data.layouts.paths import path_finder
from anc_lightning.data.readers.headers import Header
from anc_lightning.data.spelling import fold, without_extension
from anc_lightning.data.tables import Table

_WORD = re.compile(r"[^\W_]+")


def join_sheet(
    sheet: Table,
    base: Path,
    entries: Sequence[Entry],
    headers: Sequence[Header],
    ids: Sequence[str],
) -> tuple[list[Entry], list[str]]:
    """Label each file, whose PatientID is in `ids`. Patients with no scan are added, left out."""
    patients = _patients(sheet, base)
    match = _matcher(patients)
    issued, ids = ids, [id_ and header.patient for id_, header in zip(ids, headers, strict=True)]
    names, is_by_file = _names(entries, headers, match)
    by_name, by_id = ({*map(match, values)} - {""} for values in (names, ids))
    matched = sum(any(map(match, pair)) for pair in zip(names, ids, strict=True))
    notes = []
    if any(entry.patient for entry in entries):  # from dataset.patient_pattern, which decides
        names = [e.patient or own or e.path for e, own in zip(entries, ids, strict=True)]
        ids, by_id, is_by_file = [""] * len(ids), set(), False
    elif 2 * matched <= len(entries):
        inner = _inner_names(entries, match, len(patients))
        if len(found := [*filter(None, map(match, inner))]) >= max(2, 2 * matched):
            names, by_name, is_by_file = inner, set(found), False
            notes.append("The sheet's ids were found inside longer names of files or folders.")
    # A name matches by accident if it is a slice's file, a numbered series' folder that several
    # patients share, or one stray folder among many ids that match.
    is_shared = len({*zip(names, ids, strict=True)}) > len({*names}) and len(by_id) > len(by_name)
    if by_id and (is_by_file or is_shared or len(by_id) >= 2 * len(by_name)):
        names = [patient_id or name for name, patient_id in zip(names, ids, strict=True)]
    _refuse_two_issuers(ids, issued, match, sheet)
    # A row for each picture, under the heading ID, says nothing of whose the pictures are.
    is_of_files = is_by_file and not by_id and has_plain_ids(sheet)
    places: dict[str, set[tuple[str, str]]] = defaultdict(set)
    joined, unmatched = [], set()
    for entry, name, patient_id in zip(entries, names, ids, strict=True):
        keys = {match(name), match(patient_id)} - {""}
        if len(keys) > 1:
            raise UserError(
                f"{entry.path} is patient {name} of {sheet.path} by its folder, but {patient_id} "
                "by its PatientID. Correct one, or list the folders in a path column."
            )
        if keys:
            row = patients[key := keys.pop()]
            if patient_id:
                places[key].add((_above(entry.path, name), patient_id))
            part = row.part or PARTS.get(fold(entry.path.partition("/")[0]), "")
            joined.append(row._replace(path=entry.path, part=part))
        else:
            unmatched.add(patient_id or name)
            reason = "not in the clinical sheet"
            joined.append(Entry(entry.path, patient=patient_id or name, left_out=reason))

    _refuse_namesakes(places, sheet)
    seen = {entry.patient for entry in joined}
    absent = [row for row in patients.values() if row.patient not in seen]
    if len(absent) == len(patients):
        raise UserError(
            f"no patient of {sheet.path} ({first_few([row.patient for row in absent], 3)}) matches "
            f"a folder's name or a PatientID ({first_few(sorted(unmatched), 3)}). Name the column "
            "with dataset.columns.patient=HEADING, or the ids in the names with "
            "dataset.patient_pattern=REGEX, or ignore the sheet with dataset.layout=folders."
        )
    sides = {
        "in the clinical sheet with no scan": [row.patient for row in absent],
        "with scans but no row in the clinical sheet": sorted(unmatched),
    }
    if is_of_files:
        joined = [entry._replace(patient="") for entry in joined]
    notes += [
        f"Left out patients {side} ({len(listed)}): {first_few(listed, 10)}."
        for side, listed in sides.items()
        if listed
    ]
    return [*joined, *(row._replace(left_out="no scan was found") for row in absent)], notes


def _above(path: str, name: str) -> str:
    """The folders that hold a patient's folder."""
    parent, found, _ = path.partition(f"/{name}/")
    return parent if found else ""


def _refuse_two_issuers(
    ids: Sequence[str], issued: Sequence[str], match: Callable[[str], str], sheet: Table
) -> None:
    """`issued` are the `ids` with their issuers, where one id has several."""
    for bare, full in zip(ids, issued, strict=True):
        if bare != full and match(bare):
            raise UserError(
                f"patient {bare} of {sheet.path} could be several people, whose IssuerOfPatientID "
                "differs. Say which scans each row is about in a path column."
            )


def _refuse_namesakes(places: dict[str, set[tuple[str, str]]], sheet: Table) -> None:
    """Each hospital may have its own patient 001, and one's label must not go to the other's."""
    for patient, found in places.items():
        parents, ids = (sorted(set(values)) for values in zip(*found, strict=True))
        if len(parents) > 1 and len(ids) > 1:
            raise UserError(
                f"patient {patient} of {sheet.path} has folders in {first_few(parents)}, with "
                "different PatientIDs. Say which scans each row is about in a path column."
            )


def _patients(sheet: Table, base: Path) -> dict[str, Entry]:
    find = path_finder(sheet.path.parent, base)
    patients: dict[str, Entry] = {}
    for row, entry in row_entries(sheet):
        where = f"row {row.number} of {sheet.path}"
        if not entry.patient:
            raise UserError(f"{where} has no patient. Fill it in, or delete the row.")
        if known(row["mask"]):
            entry = entry._replace(mask=find(row["mask"], False))
            if not entry.mask:
                raise UserError(f"{where} names {row['mask']}, which is not in {base}. Correct it.")
        if not entry.label:
            entry = entry._replace(left_out="no label in the clinical sheet")
        if not patients.setdefault(fold(entry.patient), entry).agrees_with(entry):
            raise UserError(
                f"{where} disagrees with an earlier row for patient {entry.patient}. Keep one, "
                "or say which scan each is about in a path column."
            )
    return patients


def _matcher(patients: dict[str, Entry]) -> Callable[[str], str]:
    """From a name to its key in `patients`. Spreadsheets turn 007 into 7, so those match too."""
    numbers = defaultdict(list)
    for key in filter(str.isdecimal, patients):
        numbers[int(key)].append(key)

    def match(name: str) -> str:
        key = fold(name)
        if key in patients:
            return key
        alike = numbers.get(int(key), []) if key.isdecimal() else []
        if len(alike) > 1:
            raise UserError(f"{name} could be patient {' or '.join(alike)}. Write the ids alike.")
        return alike[0] if alike else ""

    return match


def _names(
    entries: Sequence[Entry], headers: Sequence[Header], match: Callable[[str], str]
) -> tuple[list[str], bool]:
    """Each file's name at the one depth where patients are, so that 9/1/ is never patient 1's.

    Also whether, for want of such a depth, these are the files' own names.
    """
    paths = [tuple(without_extension(entry.path).split("/")) for entry in entries]
    # A volume is often named for its patient. A slice is just numbered, as patients may be.
    named = [
        path[:-1] if header.kind in ("picture", "dicom") else path
        for path, header in zip(paths, headers, strict=True)
    ]
    depth = _patients_depth(set(named), match)
    if depth is None:
        is_unique = len(set(paths)) == len({path[-1] for path in paths})
        return [path[-1 if is_unique else 0] for path in paths], is_unique
    names = [path[depth] if depth < len(path) else "" for path in named]
    _refuse_twins(set(names), match)
    return [name or entry.path for name, entry in zip(names, entries, strict=True)], False


def _inner_names(entries: Sequence[Entry], match: Callable[[str], str], rows: int) -> list[str]:
    """The ids within longer names, as LUNG_001 is in LUNG_001_0000. The sheet has `rows` ids."""
    paths = [without_extension(entry.path).split("/") for entry in entries]
    ids = {name: _id_within(name, match) for name in {name for path in paths for name in path}}
    cut = [tuple(ids[name] or name for name in path) for path in paths]
    # A file that is just numbered is likelier a slice than a patient.
    cut = [c[:-1] if p[-1].isdecimal() else c for c, p in zip(cut, paths, strict=True)]
    depth = _patients_depth(set(cut), match)
    if depth is None:
        return []
    names = [c[depth] if depth < len(c) else e.path for c, e in zip(cut, entries, strict=True)]
    found = set(filter(match, names))
    # A few numbers match by chance: those of slices, series or months.
    if all(map(str.isdecimal, found)) and 2 * len(found) <= rows:
        return []
    _refuse_twins(found, match)
    return names


def _id_within(name: str, match: Callable[[str], str]) -> str:
    """The one id that whole words of a name spell. A mere number must be the first word."""
    words = list(_WORD.finditer(name))
    runs = [name[a.start() : b.end()] for i, a in enumerate(words) for b in words[i:]]
    found = [run for i, run in enumerate(runs) if (i == 0 or not run.isdecimal()) and match(run)]
    longest = max(found, key=len, default="")
    return longest if all(run in longest for run in found) else ""


def _patients_depth(paths: set[tuple[str, ...]], match: Callable[[str], str]) -> int | None:
    """Patients are many names, each in few places. Series are few, each under every patient."""
    places: dict[int, Counter[str]] = defaultdict(Counter)
    for place in {path[: depth + 1] for path in paths for depth in range(len(path))}:
        if match(place[-1]):
            places[len(place) - 1][place[-1]] += 1
    likely = [depth for depth, names in places.items() if len(names) >= max(names.values())]
    return max(likely, key=lambda d: ([*places[d].values()].count(1), -d), default=None)


def _refuse_twins(names: set[str], match: Callable[[str], str]) -> None:
    first: dict[str, str] = {}
    for name in sorted(filter(match, names)):
        if fold(other := first.setdefault(match(name), name)) != fold(name):
            raise UserError(
                f"both {other} and {name} could be the sheet's patient {match(name)}. Save the "
                "ids as text, with their leading zeros."
            )
