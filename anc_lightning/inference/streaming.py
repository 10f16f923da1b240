"""Decode the slices of the inputs in order, a few ahead of the network that waits for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from posixpath import commonpath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.decoding import facts_of
from anc_lightning.data.masks import MaskReader, mask_of
from anc_lightning.data.parallel import in_order
from anc_lightning.data.preprocessing import Crop, CropError, preprocess
from anc_lightning.data.readers.headers import Unreadable
from anc_lightning.data.scans import Scan, damaged_files, read_scan
from anc_lightning.inference.inputs import Reading, Source
from anc_lightning.inference.saved import Description

_SHORT = 16  # slices


@dataclass(frozen=True, eq=False)
class NewSlice:
    facts: dict[str, Any]  # a catalogue's columns
    pixels: NDArray[np.uint8]
    raw: NDArray[Any]
    lesions: NDArray[np.bool_] | None
    is_ct: bool  # as far as its file can tell


class Stream:
    """A file that fails to decode joins its selection's `unreadable`, and the rest go on."""

    def __init__(self, sources: Sequence[Source], model: Description, reading: Reading) -> None:
        self.sources, self.size, self.crop = sources, model.size, Crop(*model.crop)
        wanted = reading.slices or model.per_scan
        self.per_scan = None if wanted in (None, "all") else int(str(wanted))

    def __len__(self) -> int:
        """At most: a scan may have fewer slices of lung."""
        return sum(
            scan.most_slices(self._count(source, scan))
            for source in self.sources
            for scan in source.selection.scans
        )

    def __iter__(self) -> Iterator[NewSlice]:
        for source in self.sources:
            scans = source.selection.scans
            # Short scans are decoded on threads. A long scan is never held whole.
            for slices in in_order(partial(self._ahead, source), scans):
                yield from slices

    def _count(self, source: Source, scan: Scan) -> int | None:
        """Every file that the user named is predicted, though they make up one series."""
        return None if source.given is None and len(scan.files) > 1 else self.per_scan

    def _ahead(self, source: Source, scan: Scan) -> Iterator[NewSlice]:
        slices = self._slices(source, scan)
        is_short = scan.most_slices(self._count(source, scan)) <= _SHORT
        return iter(list(slices)) if is_short else slices

    def _slices(self, source: Source, scan: Scan) -> Iterator[NewSlice]:
        selection, read_mask = source.selection, MaskReader()
        names = [file.name for file in scan.files]
        place = (source.shown / commonpath(names)).as_posix()
        if scan.header.series and len(names) > 1:
            place += f" ({scan.description})"
        try:
            for found in read_scan(scan, self._count(source, scan), past_damage=True)[0]:
                file, frame, image = found
                entry, path = selection.entries[file.name], (source.shown / file.name).as_posix()
                facts = facts_of(image) | {"path": path, "frame": frame, "scan": place}
                facts |= {"label": entry.label, "is_picture": scan.is_picture}
                facts |= source.identities[scan.files[0].path]._asdict()
                facts |= {"given_patient": entry.patient, "given_person": entry.person}
                mask = selection.mask(scan, file)
                yield NewSlice(
                    facts | {"site": entry.site},
                    self._preprocessed(image.pixels, path),
                    image.pixels,
                    mask_of(found, scan, *mask, read_mask)[1] if mask else None,
                    scan.is_picture or image.hounsfield,
                )
        except Unreadable as error:
            selection.unreadable.extend(damaged_files(scan) or [error])

    def _preprocessed(self, image: NDArray[Any], path: str) -> NDArray[np.uint8]:
        try:
            return preprocess(image, self.size, self.crop, path)
        except CropError as error:
            cause = f"the model's crop of {list(self.crop)} pixels leaves nothing of it"
            raise Unreadable(f"{path} ({cause})") from error
