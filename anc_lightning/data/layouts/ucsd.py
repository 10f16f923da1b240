"""List UCSD's COVID-CT set (arXiv:2003.13865), with its patients and its official split."""

from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.archives import locate
from anc_lightning.data.finding import reason_to_skip, walk
from anc_lightning.data.layouts.listing import PARTS, Entry, Listing
from anc_lightning.data.spelling import fold
from anc_lightning.data.tables import read_table

IMAGES = "Images-processed"
TABLES = {"COVID": "COVID-CT-MetaInfo.xlsx", "NonCOVID": "NonCOVID-CT-MetaInfo.csv"}
SPLITS = {
    label: {
        PARTS[name]: f"Data-split/{label}/{name}CT_{label}.txt" for name in ("train", "val", "test")
    }
    for label in TABLES
}
TERMS = (
    "UCSD's COVID-CT (Yang and colleagues, arXiv:2003.13865) has no licence: its images belong to "
    "the articles they came from, so cite it and do not pass them on."
)
_HEADINGS = {"name": ["file name", "image name"], "patient": ["patient id"]}
_WAY_OUT = "Restore the publishers' files, or use dataset=custom for other data."


def is_ucsd(root: Path) -> bool:
    return any((root / IMAGES).glob("CT_COVID*"))


def list_ucsd(root: Path, shown: Path, cache: Path) -> Listing:
    if not (root / IMAGES).is_dir():
        raise UserError(
            f"dataset.path {shown} has no {IMAGES}. Give the folder that holds COVID-CT's "
            f"{IMAGES}/, Data-split/ and MetaInfo tables, or no path to download them."
        )
    entries = []
    for label, table in TABLES.items():
        patients, parts = _patients(root / table), _parts(root, label)
        found = [Entry(p, label, left_out=reason_to_skip(p)) for p in _images(root, label, cache)]
        entries += [entry for entry in found if entry.left_out]
        images = [(Path(entry.path).name, entry) for entry in found if not entry.left_out]
        if absent := sorted(set(parts) - {_key(name) for name, _ in images}):
            raise UserError(f"{shown / IMAGES} lacks {first_few(absent)}. {_WAY_OUT}")
        for field, source, known in [("patient", table, patients), ("part", "Data-split", parts)]:
            if lacking := [name for name, _ in images if not known.get(_key(name))]:
                raise UserError(
                    f"{shown / source} gives no {field} for {first_few(lacking)}. {_WAY_OUT}"
                )
        entries += [
            entry._replace(patient=patients[_key(name)], part=parts[_key(name)])
            for name, entry in images
        ]
    return Listing(root, entries, [TERMS])


def _key(name: str) -> str:
    """The publishers' table leaves the extension off some names."""
    return fold(name).removesuffix(".png")


def _images(root: Path, label: str, cache: Path) -> list[str]:
    """The publishers' repository holds each class as a zip."""
    for folder in (f"{IMAGES}/CT_{label}", f"{IMAGES}/CT_{label}.zip"):
        if (root / folder).exists():
            return [f"{folder}/{name}" for name in walk(locate(root / folder, "", cache))]
    raise UserError(f"{root / IMAGES} lacks CT_{label}. {_WAY_OUT}")


def _patients(table: Path) -> dict[str, str]:
    rows = read_table(table, _HEADINGS, [("name", "patient")]).rows
    return {_key(row["name"]): row["patient"] for row in rows}


def _parts(root: Path, label: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part, file in SPLITS[label].items():
        try:
            names = (root / file).read_text("utf-8-sig").split()
        except (OSError, UnicodeError) as error:
            raise UserError(f"{root / file} is missing or not UTF-8 text. {_WAY_OUT}") from error
        for name in names:
            if parts.setdefault(_key(name), part) != part:
                raise UserError(f"{root / file} lists {name}, as another part does. {_WAY_OUT}")
    return parts
