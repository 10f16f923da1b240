"""List class folders, with optional patient folders in them and train/val/test around them."""

import re
from collections import defaultdict
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.finding import is_junk, reason_to_skip, walk
from anc_lightning.data.layouts.listing import PARTS, Entry, Listing
from anc_lightning.data.spelling import fold, tidy, unify

AS_PATIENTS = "If its folders are patients, give their labels in a sheet, as dataset.table."
LAYOUT = "It needs a folder per class, such as COVID/ and Normal/, or a table of labels."


def subfolders(folder: Path) -> list[str]:
    names = (path.name for path in folder.iterdir() if path.is_dir())
    return sorted(name for name in names if not name.startswith(".") and not is_junk(name))


def list_folders(root: Path, shown: Path) -> Listing:
    """`shown` is the path that the user gave, which differs from `root` for a zip."""
    folders = _class_folders(root, shown)
    entries, loose = [], []
    for path in walk(root):
        entry = place(path)
        entries.append(entry)
        if not entry.label and not entry.left_out:
            loose.append(path)
    if loose:
        raise UserError(
            f"{first_few(loose)} in {shown} belong to no class. Move them into a class folder, "
            "or out of the dataset."
        )
    filled = {fold(entry.label) for entry in entries if not entry.left_out}
    if empty := [folder for folder in folders if fold(Path(folder).name) not in filled]:
        reasons = {e.left_out for e in entries if e.path.startswith(f"{empty[0]}/")}
        why = f" (each file is {' or '.join(sorted(reasons))})" if reasons else ""
        raise UserError(
            f"the class folder {shown / empty[0]} is empty of scans{why}. Add some, name them in "
            "a table's path column, or remove it."
        )
    parts = {bool(entry.part) for entry in entries if not entry.left_out}
    if len(parts) > 1:
        stray = [entry.path for entry in entries if not entry.part and not entry.left_out]
        raise UserError(
            f"{first_few(stray)} in {shown} lie outside the train, val and test folders that "
            "the other scans are in. Move them into one, or out of the dataset."
        )
    entries = without_wrappers(entries)
    _refuse_classes_as_patients(entries, shown)
    return Listing(root, entries)


def _class_folders(root: Path, shown: Path) -> list[str]:
    folders = subfolders(root)
    if parts := [name for name in folders if fold(name) in PARTS]:
        if others := [name for name in folders if name not in parts]:
            raise UserError(
                f"dataset.path {shown} holds {first_few(parts)}, which are parts of a split, and "
                f"also {first_few(others)}. Move those into a part, or out of the dataset."
            )
        folders = [f"{part}/{name}" for part in parts for name in subfolders(root / part)]
    classes = sorted(set(unify([Path(folder).name for folder in folders])))
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no class folders"
        within = f" in {first_few(parts)}, which are parts of a split" if parts else ""
        deeper = not parts and classes and subfolders(root / folders[0])
        hint = (
            f" If the classes are in {shown / folders[0]}, give that. {AS_PATIENTS}"
            if deeper
            else ""
        )
        raise UserError(f"dataset.path {shown} holds {found}{within}. {LAYOUT}{hint}")
    return folders


def without_wrappers(entries: list[Entry]) -> list[Entry]:
    """In COVID/images/ and Normal/images/, "images" is no patient: what is beneath it may be."""
    names = {fold(entry.folder) for entry in entries if not entry.left_out}
    if len(names) > 1 or "" in names or len({entry.label for entry in entries}) < 2:
        return entries
    return [entry._replace(folder=place(entry.path, skip=1).folder) for entry in entries]


def _refuse_classes_as_patients(entries: list[Entry], shown: Path) -> None:
    inside = defaultdict(set)
    for entry in entries:
        if not entry.left_out:
            inside[entry.label].add(entry.folder)
    first, *others = inside.values()
    # Patients may be numbered anew in each class. COVID-19 is a word.
    are_words = all(re.fullmatch(r"\D{2,}(19)?", name) for name in first)
    if are_words and len(first) > 1 and all(names == first for names in others):
        raise UserError(
            f"each of {first_few(list(inside))} in {shown} holds just {first_few(sorted(first))}, "
            "which look like classes or kinds of image, not patients. Arrange it as "
            "CLASS/PATIENT/, or give a table with path, label, patient and site."
        )


def place(path: str, skip: int = 0) -> Entry:
    """What a file's folders say of it. `skip` folders lie between its class and its patient."""
    folders = path.split("/")[:-1]
    part = ""
    for depth, name in enumerate(folders[:2]):  # train/COVID, or COVID/train
        if part := PARTS.get(fold(name), ""):
            del folders[depth]
            break
    del folders[1 : 1 + skip]
    label, patient = [*map(tidy, folders[:2]), "", ""][:2]
    return Entry(path, label, folder=patient, part=part, left_out=reason_to_skip(path))
