"""List the SARS-CoV-2 CT-scan set, as Kaggle hands it out."""

from pathlib import Path

from anc_lightning.base.errors import UserError
from anc_lightning.data.finding import reason_to_skip, walk
from anc_lightning.data.layouts.folders import subfolders
from anc_lightning.data.layouts.listing import Entry, Listing

_CLASSES = {"covid": "COVID", "non-covid": "non-COVID"}
_PUBLISHED = {"COVID": 1252, "non-COVID": 1229}
_TERMS = (
    "The SARS-CoV-2 CT-scan set (Soares and colleagues, doi:10.1101/2020.04.24.20078584) is "
    "reported to be under CC BY-NC-SA 4.0, and has no patient ids."
)


def list_sars_cov_2(root: Path, shown: Path) -> Listing:
    if not set(_CLASSES) <= {name.lower() for name in subfolders(root)}:
        raise UserError(
            f"dataset.path {shown} has no COVID and non-COVID folders. Give the zip of Kaggle's "
            "plameneduardo/sarscov2-ctscan-dataset or its folder, or use dataset=custom."
        )
    entries = []
    for path in walk(root):
        label = _CLASSES.get(path.rpartition("/")[0].lower(), "")
        reason = reason_to_skip(path) or ("" if label else "not directly in COVID or non-COVID")
        entries.append(Entry(path, label, left_out=reason))
    notes = [_TERMS]
    for label, published in _PUBLISHED.items():
        count = sum(entry.label == label and not entry.left_out for entry in entries)
        if count != published:
            notes.append(f"{label} has {count:,} files here, and {published:,} as published.")
    return Listing(root, entries, notes)
