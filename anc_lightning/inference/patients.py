"""Tell apart the patients of several inputs or hospitals that happen to have one id.

A folder's name, a table's id and a PatientID such as 001 mean something only where they were
given. Any other PatientID, or an examination that two scans share, shows them to be one person's.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.classes import bare_name
from anc_lightning.data.layouts.listing import PARTS, Entry
from anc_lightning.data.links import merge, same_value
from anc_lightning.data.patients import ISSUED_BY, issuer_of
from anc_lightning.data.scans import Scan
from anc_lightning.data.selection import Selection
from anc_lightning.data.spelling import fold

_COUNTER = re.compile(
    r"(p|pt|pat|patient|case|sub|subject|anon[a-z]*|id|number)?[\W_]*0*\d{1,3}", re.IGNORECASE
)


class Identity(NamedTuple):
    """Whose a scan is, in names that mean the same across all the inputs."""

    patient: str
    person: str  # what else shows two patients to be one


class _Found(NamedTuple):
    origin: str  # the input, or the folder of a file that was named by itself
    scan: Scan
    entry: Entry

    @property
    def has_own_id(self) -> bool:
        """A PatientID that is unlikely to be anyone else's."""
        person = self.entry.person.partition(ISSUED_BY)[0]
        return person == self.scan.header.patient != "" and not _COUNTER.fullmatch(person)


def identify(
    selections: Sequence[tuple[Path | None, Selection]], sheet: Path | None
) -> tuple[dict[Path, Identity], list[str]]:
    """Each scan's identity, by its first file, and notes. Namesakes become bern/001 and geneva/001.

    Each selection comes with its input, or None for files that were named one by one.
    """
    by_id: dict[str, list[_Found]] = defaultdict(list)
    for path, selection in selections:
        for scan in selection.scans:
            entry = selection.entries[scan.files[0].name]
            origin = (path or scan.files[0].path.parent).as_posix()
            by_id[fold(entry.patient)].append(_Found(origin, scan, entry))

    identities, apart, joined = {}, [], []
    for key, scans in by_id.items():
        given, origins = scans[0].entry.patient, sorted({found.origin for found in scans})
        names = _names(scans) if key else [""] * len(scans)
        if len(set(names)) > 1:
            apart.append(given)
            if sheet and len(origins) > 1:
                raise UserError(
                    f"patient {given} of {sheet} has scans in {first_few(origins)}, which may be "
                    "different people's. Say which scans each row is about in a path column."
                )
        elif key and len(origins) > 1:
            joined.append(given)
        for found, name in zip(scans, names, strict=True):
            person = found.entry.person
            if person and not found.has_own_id:
                person = f"{found.origin} {name.rpartition('/')[0]} {person}"
            identities[found.scan.files[0].path] = Identity(name, person)
    notes = {
        "Ids that several inputs, sites or parts use, each time taken for another patient": apart,
        "Ids in several inputs whose DICOM headers show one patient": joined,
    }
    return identities, [f"{what}: {first_few(ids)}." for what, ids in notes.items() if ids]


def _names(scans: Sequence[_Found]) -> list[str]:
    """A name for each of the scans that have one id, which is the same for those of one person."""
    given = scans[0].entry.patient
    has_sites = len({bare_name(found.entry.site) for found in scans} - {""}) > 1
    places = [(found.origin, found.entry.site * has_sites, _part(found.entry)) for found in scans]
    if len(set(places)) == 1:
        return [given] * len(scans)
    ties: list[list[str]] = []
    issuers = [issuer_of(found.scan.header) for found in scans]
    for found, (origin, site, part), issuer in zip(scans, places, issuers, strict=True):
        series, site = found.scan.header.series, bare_name(site)
        own_id = repr((found.entry.person, site, issuer * all(issuers))) if found.has_own_id else ""
        ties.append([repr((origin, site, part)), own_id, series.study if series else ""])
    people = np.arange(len(scans))
    for _, column in pd.DataFrame(ties).items():
        people = merge(people, same_value(column))
    if len(set(people)) == 1:
        return [given] * len(scans)
    varies = [len(set(values)) > 1 for values in zip(*places, strict=True)]
    first: dict[np.intp, str] = {}
    for person, place in zip(people, places, strict=True):
        words = [word for word, differs in zip(place, varies, strict=True) if word and differs]
        first.setdefault(person, "/".join([*words, given]))
    return [first[person] for person in people]


def _part(entry: Entry) -> str:
    """train/ and test/ may each number their folders from 1."""
    is_folder = fold(entry.patient) == fold(entry.folder)
    folders = PurePosixPath(entry.path).parts[:-1] if is_folder else ()
    return next((name for name in folders if fold(name) in PARTS), "")
