"""Choose which of an examination's DICOM series to take."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from anc_lightning.data.finding import natural
from anc_lightning.data.readers.headers import Series

_CHEST = re.compile(r"chest|thor|torax|lung|pulm|poumon|hrct", re.IGNORECASE)
_ELSEWHERE = re.compile(r"abd|brain|head|neck|pelvi|skull|spine", re.IGNORECASE)
# Lung kernels by name: Siemens' B50 and up or Bl, Canon's FC50s, Philips' YA to YF and L.
_LUNG = re.compile(
    r"lung|pulm|poumon|hrct|\b(Bl\d\d|(B|Br|I)[5-9]\d|FC5\d|Y[A-F]\b|L$)", re.IGNORECASE
)
_CHEST_LENGTH = 150  # mm


class Candidate(NamedTuple):
    series: Series
    slices: int  # at different positions
    length: float  # mm


def judge(candidates: Sequence[Candidate], wanted: str | None) -> list[str]:
    """For each series of one examination, why it is left out; empty for one that is taken."""
    reasons = [_objection(candidate, wanted) for candidate in candidates]
    left = [index for index, reason in enumerate(reasons) if not reason]
    if not left or is_all(wanted):
        return reasons
    enough = min(_CHEST_LENGTH, max(candidates[index].length for index in left) / 2)
    originals = (candidates[index] for index in left if not is_derived(candidates[index].series))
    has_original = any(original.length >= enough for original in originals)
    best = min(left, key=lambda index: _rank(candidates[index], enough, has_original))
    for index in set(left) - {best}:
        reasons[index] = "another series of the examination is preferred"
    return reasons


def is_all(wanted: str | None) -> bool:
    return (wanted or "").lower() == "all"


def describe(series: Series) -> str:
    number = series.number and f"series {series.number}"
    facts = [series.description, series.modality, series.image_type, series.plane, series.kernel]
    return ", ".join(filter(None, [number, *facts]))


def _objection(candidate: Candidate, wanted: str | None) -> str:
    if not candidate.slices:
        return "a report or other object with no image"
    if not wanted:
        return _unsuitable(candidate.series)
    matches = is_all(wanted) or any(_matches(candidate.series, text) for text in wanted.split("|"))
    return "" if matches else "does not match dataset.series"


def _unsuitable(series: Series) -> str:
    if "LOCALIZER" in series.image_type:
        return "a scout"
    if series.colour or "SCREEN" in series.image_type or "dose rep" in series.description.lower():
        return "a dose report or screen capture"
    if series.modality != "CT":
        return "not CT"
    if series.plane not in ("axial", ""):
        return "not axial"
    return "derived, and in no stated plane" if is_derived(series) and not series.plane else ""


def is_derived(series: Series) -> bool:
    return series.image_type.startswith("DERIVED")


def _matches(series: Series, text: str) -> bool:
    text = text.strip().casefold()
    if text.isdigit():
        return text.lstrip("0") == series.number.lstrip("0")
    fields = (series.description, series.kernel, series.image_type, series.plane)
    named = text in (series.uid, series.modality.casefold())
    return bool(text) and (named or any(text in field.casefold() for field in fields))


def _rank(candidate: Candidate, enough: float, has_original: bool) -> tuple[object, ...]:
    """The rule that docs/scans.md states. Lowest is best."""
    series = candidate.series
    return (
        bool(_unsuitable(series)),
        has_original and is_derived(series),
        is_elsewhere(series),
        candidate.length < enough,
        not any(map(_LUNG.search, (series.description, series.kernel))),
        -candidate.slices,
        natural(series.number),
        series.uid,
    )


def is_elsewhere(series: Series) -> bool:
    # The description comes first, as all of an examination's series often share one body part.
    named = [text for text in (series.description, series.body_part) if _names_part(text)]
    return bool(named) and not _CHEST.search(named[0])


def _names_part(text: str) -> bool:
    return bool(_CHEST.search(text) or _ELSEWHERE.search(text))
