"""From a listing to the scans that a dataset takes, with a record of all that it does not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import commonpath
from typing import NamedTuple

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.archives import locate
from anc_lightning.data.class_names import (
    refuse_names_by_part,
    refuse_two_spellings,
    rename_classes,
)
from anc_lightning.data.guessed_ids import join_by_guessed_ids, join_visits
from anc_lightning.data.layouts.folders import AS_PATIENTS
from anc_lightning.data.layouts.listing import Entry, Listing
from anc_lightning.data.layouts.sheet import join_sheet
from anc_lightning.data.not_scans import STRAY, is_stray
from anc_lightning.data.patients import assign_patients, match_pattern, usable_ids
from anc_lightning.data.readers.headers import Header, Unreadable
from anc_lightning.data.scans import Scan, ScanFile, gather_scans, read_headers, refuse_unreadable
from anc_lightning.data.series import is_elsewhere
from anc_lightning.data.spelling import fold, fold_place, unify
from anc_lightning.data.tables import SUFFIXES

_FEW_CLASSES = 5  # so many may each have been anonymised to one PatientID


class Choice(NamedTuple):
    """A series or volume that was taken, or anything that was left out."""

    path: str
    label: str
    patient: str
    site: str
    description: str
    slices: int  # taken from it; for one that was left out, those that it holds
    taken: bool
    reason: str


@dataclass
class Selection:
    scans: list[Scan]  # those taken
    entries: dict[str, Entry]  # by a file's name, with the final label, patient and site
    left_out: list[Choice]
    unreadable: list[Unreadable]  # to be reported with those that fail to decode
    notes: list[str]
    masks: dict[Path, Path]  # by the file that each belongs to
    named_classes: Sequence[str] = ()  # those that dataset.classes gives

    @property
    def classes(self) -> list[str]:
        return sorted({self.entries[scan.files[0].name].label for scan in self.scans})

    def mask(self, scan: Scan, file: ScanFile) -> tuple[Path, bool] | None:
        """A file's mask, and whether the rest of its series shares it."""
        if not (mask := self.masks.get(file.path)):
            return None
        return mask, len(scan.files) > 1 and all(self.masks.get(f.path) == mask for f in scan.files)

    def choice(self, scan: Scan, slices: int, reason: str) -> Choice:
        names = [file.name for file in scan.files]
        entry = self.entries[names[0]]
        facts = (entry.label, entry.patient, entry.site, scan.description)
        return Choice(commonpath(names) or names[0], *facts, slices, not scan.left_out, reason)


def select(listing: Listing, series: str | None, cache: Path) -> Selection:
    skipped = [entry for entry in listing.entries if entry.left_out]
    wanted = [entry for entry in listing.entries if not entry.left_out]
    paths = {entry.path: locate(listing.base, entry.path, cache) for entry in wanted}
    given = set(listing.named)
    named = {name for name in paths if given and listing.base / name in given}
    strays = {name for name, path in paths.items() if name not in named and is_stray(path)}
    skipped += [entry._replace(left_out=STRAY) for entry in wanted if entry.path in strays]
    paths = {name: path for name, path in paths.items() if name not in strays}
    results = dict(zip(paths, read_headers(paths.values()), strict=True))
    headers = {name: found for name, found in results.items() if isinstance(found, Header)}
    unreadable = [found for found in results.values() if isinstance(found, Unreadable)]
    if not headers or any(error.over_limit for error in unreadable):
        refuse_unreadable(unreadable)

    entries, notes = _identify(
        [entry for entry in wanted if entry.path in headers], headers, listing
    )
    skipped += [entry for entry in entries if entry.left_out]
    taken = {entry.path: entry for entry in entries if not entry.left_out}
    files = [
        ScanFile(
            paths[name], headers[name], name, (e.label, e.part, e.patient, e.unit), name in named
        )
        for name, e in taken.items()
    ]
    scans = gather_scans(files, series)
    if listing.guesses_ids:  # only now, so that a wrong guess cannot cut a series in two
        is_dicom = [headers[name].kind == "dicom" for name in taken]
        tied, guessed = join_by_guessed_ids([*taken.values()], is_dicom, listing.possible_ids)
        tied, visits = join_visits(tied)
        taken, notes = dict(zip(taken, tied, strict=True)), notes + guessed + visits
    masks = {
        paths[name]: locate(listing.base, e.mask, cache) for name, e in taken.items() if e.mask
    }
    chosen = [scan for scan in scans if not scan.left_out]
    selection = Selection(chosen, taken, [], unreadable, listing.notes + notes, masks)
    selection.named_classes = [name for _, name in listing.classes]
    excluded = [selection.choice(s, len(s.frames()), s.left_out) for s in scans if s.left_out]
    selection.left_out += excluded
    for e in skipped:
        slices = headers[e.path].frames if e.path in headers else 0
        selection.left_out.append(
            Choice(e.path, e.label, e.patient, e.site, "", slices, False, e.left_out)
        )
    selection.notes += _counts("series or volumes", [choice.reason for choice in excluded])
    selection.notes += _counts("files", [entry.left_out for entry in skipped if entry.path])
    selection.notes += _scan_cautions(scans) + _table_cautions(list(taken.values()), skipped)
    return selection


def _identify(
    entries: list[Entry], headers: dict[str, Header], listing: Listing
) -> tuple[list[Entry], list[str]]:
    """Settle each file's label, patient and site, in one spelling each."""
    own = [headers[entry.path] for entry in entries]
    ids, notes = usable_ids(entries, own, listing.may_be_one_patient)
    entries, matched = match_pattern(entries, listing.patient_pattern)
    notes += matched
    if listing.sheet:
        entries, more = join_sheet(listing.sheet, listing.base, entries, own, ids)
    else:
        entries, more = assign_patients(entries, ids)
    entries[: len(ids)] = [
        e._replace(person=_person(e, p, listing)) for e, p in zip(entries, ids, strict=False)
    ]
    entries = rename_classes(entries, listing.classes)
    masks = {entry.mask for entry in entries}
    entries = [e._replace(left_out="a mask") if e.path and e.path in masks else e for e in entries]
    patients = [entry.patient for entry in entries]
    sites = [e.site or (headers[e.path].site if e.path in headers else "") for e in entries]
    labels = [entry.label for entry in entries]
    columns = zip(entries, unify(labels), unify(patients), unify(sites, fold_place), strict=True)
    return [e._replace(label=a, patient=b, site=c) for e, a, b, c in columns], notes + more


def _person(entry: Entry, patient_id: str, listing: Listing) -> str:
    """Files of one PatientID are one person's, whatever a table calls them.

    So, to be safe, are those of 007 and 7, unless a sheet gives each a row as a patient.
    """
    is_number = entry.patient.isdecimal() and not listing.sheet
    return patient_id or (f"number {int(entry.patient)}" if is_number else "")


def _counts(what: str, reasons: Sequence[str]) -> list[str]:
    counts = "; ".join(f"{reason} ({count:,})" for reason, count in Counter(reasons).most_common())
    return [f"Left out {what}: {counts}."] if reasons else []


def _scan_cautions(scans: Sequence[Scan]) -> list[str]:
    taken = [scan for scan in scans if not scan.left_out]
    notes = []
    emptied = {scan.examination for scan in scans if scan.header.series and scan.header.frames}
    if emptied := emptied - {scan.examination for scan in taken}:
        notes.append(
            f"Examinations with no series to take, and so no slices: {len(emptied):,}. "
            "dataset.series changes the rule."
        )
    if away := sum(is_elsewhere(scan.header.series) for scan in taken if scan.header.series):
        notes.append(f"Series taken that are named for another part than the chest: {away:,}.")
    if unoriented := sum(not scan.header.oriented for scan in taken):
        notes.append(f"Volumes that state no orientation, and may be mirrored: {unoriented:,}.")
    if len({scan.is_picture for scan in taken}) > 1:
        notes.append("Pictures are mixed with series or volumes, and may be windowed differently.")
    return notes


def _table_cautions(taken: Sequence[Entry], skipped: Sequence[Entry]) -> list[str]:
    notes = []
    unused = [e.path for e in skipped if "/" not in e.path and e.path.lower().endswith(SUFFIXES)]
    if unused:
        notes.append(
            f"Nothing was taken from {first_few(unused)}: to use a table's labels and patients, "
            "give it as dataset.table."
        )
    classes = {fold(label) for label in {entry.label for entry in taken} if not label.isdigit()}
    places = Counter((entry.path.partition("/")[0], entry.label) for entry in taken)
    moved = sum(n for (top, label), n in places.items() if fold(top) in classes - {fold(label)})
    if moved:
        notes.append(f"Files in a class's folder that the table gives another label: {moved:,}.")
    return notes


def check_classes(selection: Selection) -> None:
    """A class must not vanish because the rule for series left nothing of it."""
    classes = selection.classes
    lost = sorted({entry.label for entry in selection.entries.values()} - set(classes))
    if lost or len(classes) < 2:
        refuse_unreadable(selection.unreadable)
    if lost:
        choices = [c for c in selection.left_out if c.label == lost[0] and c.description]
        found = sorted({f"'{choice.description}' ({choice.reason})" for choice in choices})
        raise UserError(
            f"class {lost[0]} has no series to take, only {first_few(found, 3)}. Choose with "
            "dataset.series=TEXT, or take every series with dataset.series=all."
        )
    if strays := [
        c for c in selection.left_out if c.reason == STRAY and c.label not in [*classes, ""]
    ]:
        raise UserError(
            f"class {strays[0].label} has only files of no known format, such as {strays[0].path}. "
            "Convert them if they are scans, or move the folder elsewhere."
        )
    _refuse_patients_as_classes(selection)
    refuse_names_by_part(selection.entries.values(), selection.named_classes)
    refuse_two_spellings(classes)
    if len(classes) < 2:
        has = f"only one class, {classes[0]}" if classes else "no labelled scans"
        raise UserError(f"the dataset has {has}. It needs two classes or more: check the labels.")


def _refuse_patients_as_classes(selection: Selection) -> None:
    """A hospital's export has a folder for each patient, where we look for classes."""
    owners = [(scan, selection.entries[scan.files[0].name]) for scan in selection.scans]
    pairs = {(entry.label, scan.header.patient) for scan, entry in owners}
    ids = {patient for _, patient in pairs if patient}
    are_folders = all(fold(e.path.partition("/")[0]) == fold(e.label) for _, e in owners)
    if are_folders and len(pairs) == len(ids) == len(selection.classes) > _FEW_CLASSES:
        raise UserError(
            f"each of the dataset's classes ({first_few(selection.classes, 3)}) has one PatientID. "
            f"{AS_PATIENTS}"
        )
