"""Read a dataset's files for the first time: list, select, decode."""

from collections.abc import Iterator
from pathlib import Path

from anc_lightning.data.archives import is_zip
from anc_lightning.data.cache import Contents
from anc_lightning.data.classes import positive_class
from anc_lightning.data.decoding import Decoded, collect, decode
from anc_lightning.data.finding import stamp
from anc_lightning.data.layouts.listing import Files
from anc_lightning.data.layouts.recognise import list_files
from anc_lightning.data.lungs import NO_LUNGS
from anc_lightning.data.masks import MaskReader, mask_of
from anc_lightning.data.parallel import in_order
from anc_lightning.data.preprocessing import Crop
from anc_lightning.data.readers.headers import Unreadable
from anc_lightning.data.scans import Scan, damaged_files, read_scan, refuse_unreadable
from anc_lightning.data.selection import Selection, check_classes, select

NO_WINDOW = "not in Hounsfield units, so not windowed"


def read_files(source: Files, size: int, crop: Crop, positive: str | None, cache: Path) -> Contents:
    given = [path.absolute() for path in (source.root, source.table) if path]
    stamps = {str(path): stamp(path) for path in given}
    listing = list_files(source, cache)
    # A zip's unpacked copy is watched too, so that it is made again if it is deleted.
    watched = [*listing.named, *([listing.base] if is_zip(source.root) else [])]
    stamps |= {str(path.absolute()): stamp(path) for path in watched}

    selection = select(listing, source.series, cache)
    check_classes(selection)
    if not selection.unreadable:
        positive_class(selection.classes, positive)  # before decoding, which may take a while
    choices = []

    def attempt(scan: Scan) -> tuple[list[Decoded], str]:
        try:
            return _decode_scan(scan, selection, source.slices, size, crop)
        except Unreadable as error:
            selection.unreadable.extend(damaged_files(scan) or [error])
            return [], ""

    def decode_all() -> Iterator[Decoded]:
        results = in_order(attempt, selection.scans)
        for scan, (slices, how) in zip(selection.scans, results, strict=True):
            if not scan.is_picture:
                choices.append(selection.choice(scan, len(slices), how))
            yield from slices
        refuse_unreadable(selection.unreadable)

    at_most = sum(scan.most_slices(source.slices) for scan in selection.scans)
    slices = collect(decode_all(), at_most)
    notes = [*selection.notes, *_scan_notes([choice.reason for choice in choices], source.slices)]
    return Contents(
        slices, choices + selection.left_out, notes, str(listing.base.absolute()), stamps
    )


def _decode_scan(
    scan: Scan, selection: Selection, count: int | None, size: int, crop: Crop
) -> tuple[list[Decoded], str]:
    found, how = read_scan(scan, count)
    slices, windowed, read_mask = [], True, MaskReader()
    for own in found:
        file, frame, image = own
        entry = selection.entries[file.name]
        known = entry._asdict() | {"frame": frame, "scan": scan.id}
        if mask := selection.mask(scan, file):  # read now, so that a bad one costs no fit
            known["mask_frame"] = str(mask_of(own, scan, *mask, read_mask)[0])
        # With no patient, an examination's series still belong together.
        study = scan.header.series.study if scan.header.series else ""
        ties = (entry.unit, "" if entry.patient else study or scan.id)
        slices.append(decode(image, known, size, crop, ties))
        windowed &= image.hounsfield
    return slices, how if windowed else f"{how}; {NO_WINDOW}"


def _scan_notes(reasons: list[str], count: int | None) -> list[str]:
    if not reasons:
        return []
    each = "every slice" if count is None else f"up to {count} slices"
    notes = [f"Took {each} from each of {len(reasons):,} series or volumes."]
    for phrase, what in [
        (NO_LUNGS, "in which no lungs were found, whose slices are spread over their length"),
        (NO_WINDOW, "that are not CT in Hounsfield units, and get no lung window"),
    ]:
        if number := sum(phrase in reason for reason in reasons):
            notes.append(f"Scans {what}: {number:,}.")
    return notes
