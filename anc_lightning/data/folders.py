"""List a folder that holds one folder of pictures per class, and optionally one per patient."""

import os
import re
from pathlib import Path

import pandas as pd

from anc_lightning.base.errors import UserError, first_few

# Anything else is taken for a slice, and is an error if it cannot be read: none is dropped unseen.
_NOT_SLICES = {".csv", ".db", ".ini", ".json", ".md", ".pdf", ".txt", ".xls", ".xlsx", ".xml"}
_PART_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}
_LAYOUT = "It needs one folder of pictures per class, such as COVID/ and Normal/."


def list_class_folders(root: Path) -> pd.DataFrame:
    """A row per file: `path` within `root`, `label` and `patient` (empty where unknown)."""
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise UserError(f"dataset.path {root} {problem}. {_LAYOUT}")
    classes = sorted(path.name for path in root.iterdir() if path.is_dir() and _visible(path.name))
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no class folders"
        raise UserError(f"dataset.path {root} holds {found}. {_LAYOUT}")
    if parts := [name for name in classes if name.lower() in _PART_NAMES]:
        raise UserError(
            f"dataset.path {root} holds {first_few(parts)}, which are parts of a split and not "
            f"classes. {_LAYOUT}"
        )

    files = _slice_files(root)
    if garbled := [ascii(str(file)) for file in files if re.search("[\ud800-\udfff]", str(file))]:
        raise UserError(
            f"in {root}, the name {first_few(garbled)} is not UTF-8. Rename each such file."
        )
    if loose := [file.name for file in files if len(file.parts) == 1 and file.suffix]:
        raise UserError(
            f"{first_few(loose)} in {root} belong to no class. Move them into a class folder, "
            "or out of the dataset."
        )
    rows = [
        (file.as_posix(), file.parts[0], file.parts[1] if len(file.parts) > 2 else "")
        for file in files
        if len(file.parts) > 1
    ]
    listing = pd.DataFrame(rows, columns=["path", "label", "patient"])
    if empty := sorted(set(classes) - set(listing.label)):
        raise UserError(f"the class folder {root / empty[0]} is empty. Add pictures, or remove it.")
    return listing


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _slice_files(root: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    files = []
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        subfolders[:] = filter(_visible, subfolders)
        within = Path(folder).relative_to(root)
        files += [within / name for name in filter(_visible, names)]
    return sorted(file for file in files if file.suffix.lower() not in _NOT_SLICES)
