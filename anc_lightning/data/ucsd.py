"""List UCSD's COVID-CT set (arXiv:2003.13865), with its patients and its official split."""

import csv
import zipfile
from pathlib import Path

import pandas as pd

from anc_lightning.base.errors import UserError, first_few, first_line
from anc_lightning.data.folders import list_class_folders

_IMAGES = "Images-processed"
# For each class: its table of patients, and that table's column of file names.
_TABLES = {
    "COVID": ("COVID-CT-MetaInfo.xlsx", "file name"),
    "NonCOVID": ("NonCOVID-CT-MetaInfo.csv", "image name"),
}
_PARTS = {"train": "train", "val": "validation", "test": "test"}
_WAY_OUT = "Restore the publishers' files, or use dataset=custom for other data."


def list_ucsd(root: Path) -> pd.DataFrame:
    """A row per file: `path` within `root`, `label`, `patient` and its official `part`."""
    if not (root / _IMAGES).is_dir():
        raise UserError(
            f"dataset.path {root} {'has no ' + _IMAGES if root.exists() else 'does not exist'}. "
            f"Give the folder that holds COVID-CT's {_IMAGES}/, Data-split/ and MetaInfo tables."
        )
    listing = list_class_folders(root / _IMAGES)
    listing["path"] = f"{_IMAGES}/" + listing.path
    listing["label"] = listing.label.str.removeprefix("CT_")
    if set(listing.label) != set(_TABLES):
        raise UserError(f"{root / _IMAGES} must hold just CT_COVID and CT_NonCOVID. {_WAY_OUT}")

    for label, (table, column) in _TABLES.items():
        names = listing.path[listing.label == label].str.rpartition("/")[2]
        splits = root / "Data-split" / label
        for field, source, known in [
            ("patient", root / table, _patients(root / table, column)),
            ("part", splits, _parts(splits, label)),
        ]:
            # The publishers' table leaves the extension off some names.
            values = names.map(known).fillna(names.str.removesuffix(".png").map(known))
            if values.isna().any():
                lacking = first_few(names[values.isna()].tolist())
                raise UserError(f"{source} gives no {field} for {lacking}. {_WAY_OUT}")
            listing.loc[names.index, field] = values
        if absent := sorted(set(_parts(splits, label)) - set(names)):
            raise UserError(f"{root / _IMAGES} lacks {first_few(absent)}. {_WAY_OUT}")
    return listing


def _patients(table: Path, column: str) -> dict[str, str]:
    try:
        if table.suffix == ".xlsx":
            cells = pd.read_excel(table, dtype=str, engine="openpyxl")
        else:
            cells = pd.read_csv(table, dtype=str, sep=None, engine="python", encoding="utf-8-sig")
    except (OSError, ValueError, csv.Error, zipfile.BadZipFile) as error:
        raise UserError(f"cannot read {table} ({first_line(error)}). {_WAY_OUT}") from error
    cells.columns = pd.Index([" ".join(str(name).lower().split()) for name in cells.columns])
    if not {column, "patient id"} <= set(cells.columns):
        raise UserError(f"the first row of {table} lacks '{column}' or 'patient id'. {_WAY_OUT}")
    pairs = cells[[column, "patient id"]].dropna().to_numpy()
    return {name.strip(): patient.strip() for name, patient in pairs if patient.strip()}


def _parts(folder: Path, label: str) -> dict[str, str]:
    return {
        name: part
        for prefix, part in _PARTS.items()
        for name in (folder / f"{prefix}CT_{label}.txt").read_text("utf-8-sig", "replace").split()
    }
