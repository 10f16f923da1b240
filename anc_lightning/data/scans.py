"""Gather files into scans, choose among them and read their slices. No label is needed here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.base.files import digest
from anc_lightning.data.finding import reason_to_skip, walk
from anc_lightning.data.lungs import choose_slices
from anc_lightning.data.not_scans import is_stray, objection_to_volume
from anc_lightning.data.readers import open_frames, read_header
from anc_lightning.data.readers.headers import Header, RawSlice, Series, Unreadable
from anc_lightning.data.series import Candidate, describe, is_derived, is_elsewhere, judge
from anc_lightning.data.stacks import is_stack, passes

DEFAULT_SLICES = 16


class ScanFile(NamedTuple):
    path: Path
    header: Header
    name: str  # as it is shown, wherever the folder lies
    owner: Hashable = ""  # files of different owners are never one series or examination
    is_named: bool = False  # by a table or the user, and not just found in a folder

    @property
    def examination(self) -> Hashable:
        series = self.header.series
        return (self.owner, series.study or self.path.parent) if series else self.path


@dataclass(frozen=True)
class Scan:
    """A picture file, a volume or a DICOM series."""

    files: tuple[ScanFile, ...]
    left_out: str = ""  # the reason; empty for a scan that is taken

    @property
    def header(self) -> Header:
        return self.files[0].header

    @property
    def is_picture(self) -> bool:
        return self.header.kind == "picture"

    @property
    def id(self) -> str:
        return "" if self.is_picture else digest(self.files[0].name)

    @property
    def examination(self) -> Hashable:
        return self.files[0].examination

    @property
    def description(self) -> str:
        if self.header.series:
            return describe(self.header.series)
        return "picture" if self.is_picture else f"{self.header.kind} volume"

    def most_slices(self, count: int | None) -> int:
        """A picture file gives all its pages, since someone has already chosen them."""
        total = sum(file.header.frames for file in self.files)
        return total if self.is_picture or count is None else min(count, total)

    def frames(self) -> list[tuple[ScanFile, int]]:
        """Each slice's file and frame, by position or, if any lacks one, by instance number."""
        frames = [(file, frame) for file in self.files for frame in range(file.header.frames)]
        frames.sort(key=lambda item: item[0].header.instance)
        if all(file.header.positions for file in self.files):
            frames.sort(key=lambda item: item[0].header.positions[item[1]])
        return frames


class ScanSlice(NamedTuple):
    file: ScanFile
    frame: int
    image: RawSlice


def find_scans(path: Path) -> list[Scan]:
    """The scans in a file or folder, taken or left out. A DICOM file that is named is taken."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    paths = [path]
    if path.is_dir():
        found = (path / name for name in walk(path) if not reason_to_skip(name))
        paths = [file for file in found if not is_stray(file)]
    headers = read_headers(paths)
    refuse_unreadable([header for header in headers if isinstance(header, Unreadable)])
    files = [
        ScanFile(file, header, str(file), header.patient, file == path)
        for file, header in zip(paths, headers, strict=True)
        if isinstance(header, Header)
    ]
    return gather_scans(files, None if path.is_dir() else "all")


def read_headers(paths: Iterable[Path]) -> list[Header | Unreadable]:
    def attempt(path: Path) -> Header | Unreadable:
        try:
            return read_header(path)
        except Unreadable as error:
            return copy(error)  # without the traceback, which holds the file's bytes

    return [attempt(path) for path in paths]


def refuse_unreadable(errors: Sequence[Unreadable]) -> None:
    if errors:
        raise Unreadable(first_few(sorted({error.files for error in errors}), 20))


def gather_scans(files: Sequence[ScanFile], series: str | None) -> list[Scan]:
    """Join DICOM files into series, and mark those that the rule, or `series`, leaves out."""
    scans = [Scan((file,)) for file in files if file.header.series is None]
    examinations: dict[Hashable, list[ScanFile]] = defaultdict(list)
    first: dict[Hashable, Hashable] = {}
    for file in _without_lone_uids(files):
        if own := file.header.series:
            # Some anonymisers give each file of a series an examination of its own.
            same = (file.owner, file.path.parent, own.uid) if own.uid else file.examination
            examinations[first.setdefault(same, file.examination)].append(file)
    for examination in examinations.values():
        found = _split_into_series(examination)
        reasons = judge([_candidate(members) for members in found], series)
        scans += [Scan(tuple(members), why) for members, why in zip(found, reasons, strict=True)]
    scans = _scans_only(scans)
    if not series:
        scans = _last_resort(scans, is_derived, "derived, and the patient has an original series")
        elsewhere = "of another part of the body, and the patient has a chest series"
        scans = _last_resort(scans, is_elsewhere, elsewhere)
    return scans


def read_scan(
    scan: Scan, count: int | None, past_damage: bool = False
) -> tuple[Iterator[ScanSlice], str]:
    """A scan's chosen slices, decoded one at a time, and how they were chosen. None takes all.

    With `past_damage`, the slices of the sound files all come before the error of a damaged one.
    """
    frames = scan.frames()
    opened = lru_cache(maxsize=1)(open_frames)
    errors: dict[Path, Unreadable] = {}

    def attempt(number: int) -> RawSlice | None:
        file, frame = frames[number]
        try:
            return None if file.path in errors else opened(file.path)(frame)
        except Unreadable as error:
            if not past_damage:
                raise
            errors[file.path] = error
            return None

    def nearest(number: int) -> RawSlice:
        """A damaged slice must not pass for the end of the lungs."""
        for other in sorted(range(len(frames)), key=lambda other: abs(other - number)):
            if image := attempt(other):
                return image
        raise errors.popitem()[1]

    def slices() -> Iterator[ScanSlice]:
        yield from (ScanSlice(*frames[n], image) for n in numbers if (image := attempt(n)))
        if errors:
            raise errors.popitem()[1]

    numbers, how = choose_slices(nearest, len(frames), scan.most_slices(count))
    return slices(), how


def damaged_files(scan: Scan) -> list[Unreadable]:
    """All of a scan's files that fail to decode, so that the user need not find them one by one."""
    errors = []
    for file in scan.files:
        try:
            read = open_frames(file.path)
            for frame in range(file.header.frames):
                read(frame)
        except Unreadable as error:
            errors.append(copy(error))
    return errors


def _without_lone_uids(files: Sequence[ScanFile]) -> list[ScanFile]:
    """Where every file of a stack has a study and a series to itself, those say nothing."""
    series = [(file, own) for file in files if (own := file.header.series)]
    uses = Counter(uid for _, own in series for uid in {own.study, own.uid} if uid)
    alike: dict[Hashable, list[ScanFile]] = defaultdict(list)
    for file, own in series:
        if uses[own.study] == 1 and uses[own.uid] <= 1 and file.header.grid and not file.is_named:
            grid, blank = file.header.grid, replace(own, study="", uid="")
            key = (file.owner, file.path.parent, file.header.patient, grid.shape, grid.spacing)
            alike[key, blank].append(file._replace(header=replace(file.header, series=blank)))
    stacks = (stack for stack in alike.values() if is_stack([file.header for file in stack]))
    joined = {file.path: file for stack in stacks for file in stack}
    return [joined.get(file.path, file) for file in files]


def _scans_only(scans: list[Scan]) -> list[Scan]:
    """Leave out volumes that are scouts or masks, unless their owner has nothing else."""
    by_owner: dict[Hashable, list[int]] = defaultdict(list)
    for number, scan in enumerate(scans):
        if not scan.left_out:
            by_owner[scan.files[0].owner].append(number)
    objections: dict[int, str] = {}
    for numbers in (numbers for numbers in by_owner.values() if len(numbers) > 1):
        found = {
            number: why
            for number in numbers
            if (file := scans[number].files[0]).header.grid
            and not (file.header.series or file.is_named)
            and (why := objection_to_volume(file.path, file.header))
        }
        if len(found) < len(numbers):
            objections |= found
    return [
        replace(scan, left_out=objections[number]) if number in objections else scan
        for number, scan in enumerate(scans)
    ]


def _last_resort(scans: list[Scan], is_such: Callable[[Series], bool], reason: str) -> list[Scan]:
    """Leave out such series where their owner has another. So a set of heads is left alone."""
    taken = {
        number: is_such(scan.header.series)
        for number, scan in enumerate(scans)
        if scan.header.series and not scan.left_out
    }
    has_other = {scans[number].files[0].owner for number, such in taken.items() if not such}
    return [
        replace(scan, left_out=reason)
        if taken.get(number) and scan.files[0].owner in has_other
        else scan
        for number, scan in enumerate(scans)
    ]


def _split_into_series(files: Sequence[ScanFile]) -> list[list[ScanFile]]:
    """A scout or a reformat that shares a series' UID is still a series apart."""
    uses = Counter(file.header.series.uid for file in files if file.header.series)
    found: dict[Hashable, list[ScanFile]] = defaultdict(list)
    for file in files:
        series = file.header.series
        assert series is not None
        series, folder = replace(series, study=""), None
        # Some anonymisers remove the series' UID, and some give every file a new one.
        if not series.uid or (uses[series.uid] == 1 and file.header.frames == 1):
            series, folder = replace(series, uid=""), file.path.parent
        found[series, folder, file.header.frames > 0].append(file)
    return [one for members in found.values() for one in _split_into_passes(members)]


def _split_into_passes(files: list[ScanFile]) -> list[list[ScanFile]]:
    if any(file.is_named for file in files):
        return [files]
    found = passes([file.header for file in files])
    return [[files[number] for number in sorted(numbers)] for numbers in found]


def _candidate(files: Sequence[ScanFile]) -> Candidate:
    positions = {position for file in files for position in file.header.positions}
    series = files[0].header.series
    assert series is not None
    if len(positions) < 2:
        return Candidate(series, sum(file.header.frames for file in files), 0)
    return Candidate(series, len(positions), max(positions) - min(positions))
