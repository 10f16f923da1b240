"""From the paths that a user names to the scans to predict, with their labels and masks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from anc_lightning.base.errors import UserError, did_you_mean, first_few
from anc_lightning.data.archives import is_zip
from anc_lightning.data.classes import bare_name, positive_class
from anc_lightning.data.layouts.columns import HEADINGS
from anc_lightning.data.layouts.listing import Files
from anc_lightning.data.layouts.new_scans import is_lone_scan, list_lone_scans, list_new_scans
from anc_lightning.data.masks import match_masks
from anc_lightning.data.readers.headers import Unreadable
from anc_lightning.data.selection import Selection, select
from anc_lightning.inference.patients import Identity, identify
from anc_lightning.inference.saved import Description


@dataclass(frozen=True)
class Reading:
    """How to read the inputs, where the model's own rules and the usual headings will not do."""

    classes: Mapping[str, str] = field(default_factory=dict)  # the input's name: the model's
    labels: bool = True
    table: Path | None = None  # a clinical sheet, or a table of the files in a folder
    columns: Mapping[str, str] = field(default_factory=dict)
    series: str | None = None
    slices: int | str | None = None  # of each series or volume: a number, or "all"
    masks: Path | None = None
    other_patients: bool = False  # true: an id that the study has too is someone else's
    patient_pattern: str | None = None

    def __post_init__(self) -> None:
        slices = str(self.slices)
        if slices not in ("None", "all") and not (slices.isdecimal() and int(slices)):
            raise UserError(f"--slices {slices} must be a whole number from 1, or all.")
        try:
            re.compile(self.patient_pattern or "")
        except re.error as error:
            raise UserError(
                f"--patient-pattern is no regular expression ({error}). Correct it."
            ) from error
        if unknown := [role for role in self.columns if role not in HEADINGS]:
            raise UserError(
                f"--columns: {unknown[0]} is no role. {did_you_mean(unknown[0], HEADINGS)}"
            )


@dataclass(frozen=True, eq=False)
class Source:
    """One input, or all the files that were named one by one."""

    shown: Path  # what the names in `selection` are relative to, as the user would say it
    selection: Selection
    given: Path | None  # the input; None for the files that were named
    identities: dict[Path, Identity] = field(default_factory=dict)  # by a scan's first file


def find_inputs(
    paths: Sequence[Path], model: Description, reading: Reading, cache: Path
) -> list[Source]:
    if not paths:
        raise UserError("there is nothing to predict. Name a file, a folder, a zip or a table.")
    if unknown := [n for n in reading.classes.values() if n and not _match(n, model.classes)]:
        raise UserError(
            f"--classes: the model has no {unknown[0]}, only {first_few(model.classes)}."
        )
    try:
        sources = list(_sources(paths, model, reading, cache))
    except Unreadable:
        raise
    except UserError as error:
        raise UserError(_as_options(str(error))) from error
    _drop_repeats(sources)
    identities, notes = identify([(s.given, s.selection) for s in sources], reading.table)
    sources[-1].selection.notes += notes
    for source in sources:
        source.identities.update(identities)
        _relabel(source.selection, model, reading)
        source.selection.notes = list(map(_as_options, source.selection.notes))
    if not any(source.selection.scans for source in sources):
        reasons = sorted({choice.reason for s in sources for choice in s.selection.left_out})
        raise UserError(
            f"{first_few(paths)} gives no slices ({'; '.join(reasons) or 'it holds no scans'}). "
            "Name a file to have it read whatever it is, or choose series with --series."
        )
    if reading.masks:
        files = [f.path for s in sources for scan in s.selection.scans for f in scan.files]
        masks = match_masks(reading.masks, files)
        for source in sources:
            source.selection.masks |= masks
    return sources


def _sources(
    paths: Sequence[Path], model: Description, reading: Reading, cache: Path
) -> Iterator[Source]:
    def are_classes(names: Sequence[str]) -> bool:
        if any(_label(name, model, reading) is not None for name in names):
            return True
        with suppress(UserError):  # Sick and Healthy are classes, though not the model's
            # A folder named 0 may be a patient.
            are_words = len(names) == 2 and not any(map(str.isdecimal, names))
            return are_words and bool(positive_class(names, None))
        return False

    if named := list(filter(is_lone_scan, paths)):
        listing = replace(list_lone_scans(named), patient_pattern=reading.patient_pattern)
        yield Source(Path(), select(listing, "all", cache), None)
    others = [path for path in paths if not is_lone_scan(path)]
    names = [path.resolve().name for path in others]
    is_by_class = len(set(names)) > 1 and all(map(Path.is_dir, others)) and are_classes(names)
    for path, name in zip(others, names, strict=True):
        files = Files("auto", path, reading.table, tuple(reading.columns.items()))
        listing = list_new_scans(files, are_classes, cache)
        listing.patient_pattern = reading.patient_pattern
        if is_by_class and not any(entry.label for entry in listing.entries):
            listing.entries, listing.notes = [e._replace(label=name) for e in listing.entries], []
        if reading.masks:  # which may lie among the scans, under any name
            masks, base = reading.masks.resolve(), listing.base.resolve()
            for index, entry in enumerate(listing.entries):
                if base in masks.parents and masks in (base / entry.path).parents:
                    listing.entries[index] = entry._replace(left_out="a mask")
        selection = select(listing, reading.series or model.series, cache)
        yield Source(path if is_zip(path) else listing.base, selection, path)


def _as_options(text: str) -> str:
    """The readers speak of train's settings."""
    text = re.sub(r"dataset\.columns\.(?=\w)", "--columns ", text.replace("dataset.path ", ""))
    return re.sub(
        r"dataset\.(table|series|columns|patient_pattern)(=?)",
        lambda found: f"--{found[1].replace('_', '-')}{' ' * len(found[2])}",
        text,
    )


def _drop_repeats(sources: Sequence[Source]) -> None:
    """A scan that two inputs share counts once."""
    if len(sources) < 2:
        return
    files = set[Path]()
    for selection in (source.selection for source in sources):
        selection.scans = [s for s in selection.scans if s.files[0].path.resolve() not in files]
        files |= {file.path.resolve() for scan in selection.scans for file in scan.files}


def _relabel(selection: Selection, model: Description, reading: Reading) -> None:
    """Give each file the model's name for its class."""
    given = {entry.label for entry in selection.entries.values()} - {""}
    names = {name: _label(name, model, reading) for name in given} if reading.labels else {}
    if unmatched := sorted(name for name, own in names.items() if own is None):
        raise UserError(
            f"the model has no class like the input's {first_few(unmatched)}: its own are "
            f"{first_few(model.classes)}. Map each with --classes '{unmatched[0]}=CLASS' (no CLASS "
            "leaves it unscored), or add --no-labels (in Python, classes= or labels=False)."
        )
    for name, entry in selection.entries.items():
        selection.entries[name] = entry._replace(label=names.get(entry.label) or "")


def _label(name: str, model: Description, reading: Reading) -> str | None:
    """Empty if the user mapped it to nothing, and None if it is unknown."""
    if mapped := _match(name, list(reading.classes)):
        return _match(reading.classes[mapped], model.classes)
    return _match(name, model.classes) or None


def _match(name: str, known: Sequence[str]) -> str:
    """The known name that differs at most in letter case and punctuation, or an empty one."""
    alike = [own for own in known if bare_name(own) == bare_name(name)]
    return name if name in known else alike[0] if len(alike) == 1 else ""
