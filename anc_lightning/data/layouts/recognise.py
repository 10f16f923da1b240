"""Tell which layout a path has, and list it."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.archives import is_zip, unpack
from anc_lightning.data.finding import is_junk, reason_to_skip, walk
from anc_lightning.data.layouts.columns import columns_note, read_columns, read_given_table
from anc_lightning.data.layouts.file_table import list_table
from anc_lightning.data.layouts.folders import (
    LAYOUT,
    list_folders,
    place,
    subfolders,
    without_wrappers,
)
from anc_lightning.data.layouts.listing import NO_PATTERN, PARTS, Entry, Files, Listing
from anc_lightning.data.layouts.sars_cov_2 import list_sars_cov_2
from anc_lightning.data.layouts.ucsd import IMAGES, is_ucsd, list_ucsd
from anc_lightning.data.spelling import fold
from anc_lightning.data.tables import SUFFIXES, MissingColumns, Table


def list_files(source: Files, cache: Path) -> Listing:
    return replace(
        _list(source, cache),
        patient_pattern=source.patient_pattern,
        classes=source.classes,
        guesses_ids=source.patient_pattern != NO_PATTERN,
    )


def _list(source: Files, cache: Path) -> Listing:
    root, columns = source.root, dict(source.columns)
    if not root.exists():
        raise UserError(f"dataset.path {root} does not exist. Check the path.")
    if root.is_file() and not is_zip(root):
        return _list_lone_table(source)
    confined = unpack(root, cache).resolve() if is_zip(root) else None
    folder = confined or root
    # A plain folder with one folder in it may hold one class, whose patients are not classes.
    if confined or source.layout in ("ucsd", "sars_cov_2"):
        folder = unwrapped(folder)

    is_open = source.layout == "auto" and not source.table
    if source.layout == "ucsd" or (is_open and is_ucsd(folder)):
        return list_ucsd(folder, root, cache)
    if source.layout == "sars_cov_2":
        return list_sars_cov_2(folder, root)
    if source.table:
        return _list_with(read_given_table(source.table, columns), folder, None)
    try:
        if is_open and (table := table_in(folder, source)):
            return _list_with(table, folder, confined)
    except UserError as error:
        if len(subfolders(folder)) < 2:
            raise
        raise UserError(
            f"{error} To go by class folders alone, add dataset.layout=folders."
        ) from error
    return list_folders(folder, root)


def _list_lone_table(source: Files) -> Listing:
    root = source.root
    if source.layout != "auto" or source.table or root.suffix.lower() not in (*SUFFIXES, ".txt"):
        raise UserError(f"dataset.path {root} is not a folder or a zip. {LAYOUT}")
    table = read_columns(root, dict(source.columns))
    if "path" not in table.columns:
        raise UserError(
            f"{root} has no column of paths. Name it with dataset.columns.path=HEADING or, for a "
            "sheet of patients, use dataset.path=FOLDER dataset.table=SHEET."
        )
    if "label" not in table.columns:
        raise UserError(
            f"{root} has no column of labels. Name it with dataset.columns.label=HEADING or, if "
            "the scans are in class folders, use dataset.path=FOLDER dataset.table=TABLE."
        )
    listing = list_table(table, root.parent)
    listing.entries = _with_folders(listing.entries, table, root.parent)
    return listing


def unwrapped(folder: Path) -> Path:
    """Go down through the lone folders that zips and downloads wrap their content in."""
    while len(inner := subfolders(folder)) == 1 and not _tables(folder):
        files = (path.name for path in folder.iterdir() if path.is_file())
        has_scans = not all(is_junk(name) or reason_to_skip(name) for name in files)
        deeper = folder / inner[0]
        is_content = inner[0].lower() in (*PARTS, IMAGES.lower())
        if has_scans or is_content or not (subfolders(deeper) or _tables(deeper)):
            break
        folder = deeper
    return folder


def _tables(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    return sorted(path for path in files if not is_junk(path.name) and path.name[0] != ".")


def table_in(folder: Path, source: Files) -> Table | None:
    """A table of labels beside the scans knows more than their folders do, such as patients."""
    tables, found = _tables(folder), []
    for path in tables:
        try:
            found.append(read_columns(path, dict(source.columns)))
        except MissingColumns:
            # With no class folders to go by, its missing columns are what is wrong.
            if tables == [path] and len(subfolders(folder)) < 2:
                raise
    if len(found) > 1:
        raise UserError(
            f"{first_few([table.path.name for table in found])} in {source.root} each give labels. "
            "Choose one with dataset.table=FILE."
        )
    if source.columns and not found:
        raise UserError(
            f"no table in {source.root} has the columns that dataset.columns names. Correct them, "
            "or give the table with dataset.table=FILE."
        )
    return found[0] if found else None


def _list_with(table: Table, folder: Path, confined: Path | None) -> Listing:
    return list_with(table, folder, confined, lambda found: _with_folders(found, table, folder))


def list_with(
    table: Table,
    folder: Path,
    confined: Path | None,
    completed: Callable[[list[Entry]], list[Entry]],
    needs_labels: bool = True,
) -> Listing:
    """A folder of scans, and a table that should account for every one of them."""
    itself = Path(os.path.relpath(table.path.resolve(), folder.resolve())).as_posix()
    found = [Entry(path, left_out=reason_to_skip(path)) for path in walk(folder) if path != itself]
    if "path" not in table.columns:
        return Listing(folder, found, [columns_note(table)], sheet=table)
    listing = list_table(table, folder, [entry.path for entry in found], confined, needs_labels)
    listing.entries = completed(listing.entries)
    named = {path for entry in listing.entries for path in (entry.path, entry.mask)}
    listing.entries += [
        entry._replace(left_out=entry.left_out or "not in the table")
        for entry in found
        if entry.path not in named
    ]
    return listing


def _with_folders(entries: list[Entry], table: Table, folder: Path) -> list[Entry]:
    """Where the table's files lie in class folders, those supply what the table does not say."""
    placed = [place(entry.path) for entry in entries]
    pairs = {(fold(own.label), fold(e.label)) for own, e in zip(placed, entries, strict=True)}
    folders, labels = ({pair[side] for pair in pairs} for side in (0, 1))
    is_by_class = len(folders) > 1 and not folders & {"", ".."}
    # With one patient each, they are patients' folders, and the labels' heading was not known.
    are_patients = max(3, len({fold(entry.patient) for entry in entries})) <= len(folders)
    if "label" not in table.columns and (are_patients or not is_by_class):
        raise UserError(
            f"{table.path} has no column of labels. Name it with dataset.columns.label=HEADING, "
            f"or put every scan in a class folder of {folder}."
        )
    if "label" in table.columns:
        is_by_class &= len(folders) <= len(labels)
    return [
        entry._replace(
            label=entry.label or own.label,
            folder=own.folder if is_by_class else "",
            part=entry.part or ("" if "split" in table.columns else own.part),
        )
        for entry, own in zip(entries, without_wrappers(placed), strict=True)
    ]
