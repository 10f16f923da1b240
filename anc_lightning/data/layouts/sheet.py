"""Join a clinical sheet, with a row per patient, to scans by folder name or by PatientID."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.layouts.columns import known, row_entry
from anc_lightning.data.layouts.listing import PARTS, Entry
from anc_lightning.data.layouts.paths import path_finder
from anc_lightning.data.spelling import fold
from anc_lightning.data.tables import Table

_EXTENSION = re.compile(r"\.[a-z]\w*(\.gz)?$", re.IGNORECASE)


def join_sheet(
    sheet: Table, base: Path, entries: Sequence[Entry], ids: Sequence[str]
) -> tuple[list[Entry], list[str]]:
    """Label each file, whose PatientID is in `ids`. Patients with no scan are added, left out."""
    patients = _patients(sheet, base)
    match = _matcher(patients)
    names = _names(entries, match)
    joined, unmatched = [], set()
    for entry, name, patient_id in zip(entries, names, ids, strict=True):
        keys = {match(name), match(patient_id)} - {""}
        if len(keys) > 1:
            raise UserError(
                f"{entry.path} is patient {name} of {sheet.path} by its folder, but {patient_id} "
                "by its PatientID. Correct one, or list the folders in a path column."
            )
        if keys:
            row = patients[keys.pop()]
            part = row.part or PARTS.get(fold(entry.path.partition("/")[0]), "")
            joined.append(row._replace(path=entry.path, part=part))
        else:
            unmatched.add(patient_id or name)
            reason = "not in the clinical sheet"
            joined.append(Entry(entry.path, patient=patient_id or name, left_out=reason))

    seen = {entry.patient for entry in joined}
    absent = [row for row in patients.values() if row.patient not in seen]
    if len(absent) == len(patients):
        raise UserError(
            f"no patient of {sheet.path} ({first_few([row.patient for row in absent], 3)}) matches "
            f"a folder's name or a PatientID ({first_few(sorted(unmatched), 3)}). Name the column "
            "with dataset.columns.patient=HEADING, or ignore the sheet with dataset.layout=folders."
        )
    sides = {
        "in the clinical sheet with no scan": [row.patient for row in absent],
        "with scans but no row in the clinical sheet": sorted(unmatched),
    }
    notes = [
        f"Left out patients {side} ({len(listed)}): {first_few(listed, 10)}."
        for side, listed in sides.items()
        if listed
    ]
    return [*joined, *(row._replace(left_out="no scan was found") for row in absent)], notes


def _patients(sheet: Table, base: Path) -> dict[str, Entry]:
    find = path_finder(sheet.path.parent, base)
    patients: dict[str, Entry] = {}
    for row in sheet.rows:
        entry = row_entry(sheet, row)
        where = f"row {row.number} of {sheet.path}"
        if not entry.patient:
            raise UserError(f"{where} has no patient. Fill it in, or delete the row.")
        if known(row["mask"]):
            entry = entry._replace(mask=find(row["mask"]))
            if not entry.mask:
                raise UserError(f"{where} names {row['mask']}, which is not in {base}. Correct it.")
        if not entry.label:
            entry = entry._replace(left_out="no label in the clinical sheet")
        if list(map(fold, patients.setdefault(fold(entry.patient), entry))) != list(
            map(fold, entry)
        ):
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


def _names(entries: Sequence[Entry], match: Callable[[str], str]) -> list[str]:
    """Each file's name at the one depth where patients are, so that 9/1/ is never patient 1's."""
    paths = [_EXTENSION.sub("", entry.path).split("/") for entry in entries]
    # Slices are often numbered as patients are, so a file's own name is the last resort.
    ends = [
        len(path) - (".nii" not in entry.path.lower())
        for path, entry in zip(paths, entries, strict=True)
    ]
    parents: dict[int, dict[str, set[tuple[str, ...]]]] = defaultdict(lambda: defaultdict(set))
    for *above, name in {
        tuple(p[: i + 1]) for p, end in zip(paths, ends, strict=True) for i in range(end)
    }:
        if match(name):
            parents[len(above)][name].add(tuple(above))
    if not parents:
        own = [path[-1] for path in paths]
        is_unique = len({(path[-1], *path[:-1]) for path in paths}) == len(set(own))
        return own if is_unique else [path[0] for path in paths]
    # A patient's name occurs in one place. A series' number occurs under every patient.
    depth = max(parents, key=lambda d: (sum(len(p) == 1 for p in parents[d].values()), -d))
    names = [path[depth] if depth < end else "" for path, end in zip(paths, ends, strict=True)]
    _refuse_twins(set(names), match)
    return [name or entry.path for name, entry in zip(names, entries, strict=True)]


def _refuse_twins(names: set[str], match: Callable[[str], str]) -> None:
    first: dict[str, str] = {}
    for name in sorted(filter(match, names)):
        if fold(other := first.setdefault(match(name), name)) != fold(name):
            raise UserError(
                f"both {other} and {name} could be the sheet's patient {match(name)}. Save the "
                "ids as text, with their leading zeros."
            )
