"""List scans that a model is to be applied to. They may have labels, and need none."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.archives import is_zip, unpack
from anc_lightning.data.finding import reason_to_skip, walk
from anc_lightning.data.layouts.columns import read_columns
from anc_lightning.data.layouts.file_table import list_table
from anc_lightning.data.layouts.folders import place, without_wrappers
from anc_lightning.data.layouts.listing import Entry, Files, Listing
from anc_lightning.data.layouts.recognise import list_files, table_in, unwrapped
from anc_lightning.data.layouts.ucsd import is_ucsd
from anc_lightning.data.tables import SUFFIXES

_TEXT = (*SUFFIXES, ".txt")


def is_lone_scan(path: Path) -> bool:
    return path.is_file() and not is_zip(path) and path.suffix.lower() not in _TEXT


def list_lone_scans(paths: Sequence[Path]) -> Listing:
    entries = [Entry(name) for name in dict.fromkeys(path.as_posix() for path in paths)]
    return Listing(Path(), entries, may_be_one_patient=True)


def list_new_scans(
    source: Files, are_classes: Callable[[Sequence[str]], bool], cache: Path
) -> Listing:
    """A table, a folder or a zip. `are_classes` tells class folders from patients' by name."""
    root = source.root
    if not root.exists():
        raise UserError(f"{root} does not exist. Check the path.")
    if root.is_file() and not is_zip(root):
        table = read_columns(root, dict(source.columns), [("path",)])
        return _of_few_patients(list_table(table, root.parent))

    folder = unwrapped(unpack(root, cache)) if is_zip(root) else root
    if source.table or (source.layout == "auto" and (is_ucsd(folder) or table_in(folder, source))):
        return _of_few_patients(list_files(source, cache))
    paths = walk(folder)
    entries = [place(path) for path in paths]
    if are_classes(sorted({entry.label for entry in entries if not entry.left_out} - {""})):
        return _of_few_patients(Listing(folder, without_wrappers(entries)))
    tops = [path.partition("/")[0] if "/" in path else "" for path in paths]
    entries = [
        Entry(p, folder=t, left_out=reason_to_skip(p)) for p, t in zip(paths, tops, strict=True)
    ]
    names = sorted({entry.folder for entry in entries if not entry.left_out} - {""})
    if len(names) < 2:  # such as images/
        return _of_few_patients(Listing(folder, [entry._replace(folder="") for entry in entries]))
    note = (
        f"The folders {first_few(names, 3)} are taken for patients. If they are classes, map them "
        "to the model's with --classes."
    )
    return _of_few_patients(Listing(folder, entries, [note]))


def _of_few_patients(listing: Listing) -> Listing:
    labels = {entry.label for entry in listing.entries if not entry.left_out}
    return replace(listing, may_be_one_patient=len(labels) < 2)
