"""The columns of a user's table, and what their cells mean."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from anc_lightning.base.errors import UserError
from anc_lightning.data.layouts.listing import PARTS, Entry
from anc_lightning.data.spelling import fold
from anc_lightning.data.tables import MissingColumns, Row, Table, read_table

# A column of patients that went unnoticed would leak, so its usual headings are known.
HEADINGS = {
    "path": ["path", "file", "file name", "file path", "image", "image name", "image path"],
    "label": ["label", "class", "diagnosis"],
    "patient": ["patient", "patient id", "patient no", "subject", "subject id", "case id", "mrn"],
    "site": ["site", "hospital", "centre", "center", "institution"],
    "split": ["split", "subset"],
    "mask": ["mask", "mask path"],
}
# A table of files, a clinical sheet, or the patients of files that lie in class folders.
_KINDS = (("path", "label"), ("patient", "label"), ("path", "patient"))
_UNKNOWN = {"", "-", "?", "#n/a", "n/a", "nan", "null", "unknown", "na", "none"}


def read_columns(
    path: Path, named: Mapping[str, str], required: Sequence[Sequence[str]] = _KINDS
) -> Table:
    """Read a table under the usual headings, or those that the user named for some roles."""
    headings = HEADINGS | {role: [heading] for role, heading in named.items()}
    try:
        table = read_table(path, headings, required)
    except MissingColumns as error:
        raise MissingColumns(
            f"{error} Name yours with dataset.columns.label=HEADING and so on."
        ) from error
    if absent := [role for role in named if role not in table.columns]:
        raise MissingColumns(
            f"{path} has no column {named[absent[0]]}. Correct dataset.columns.{absent[0]}."
        )
    return table


def known(text: str) -> str:
    return "" if text.casefold() in _UNKNOWN else text


def row_entry(table: Table, row: Row) -> Entry:
    """What a row says of its scans, whose paths are yet to be filled in."""
    part = PARTS.get(fold(row["split"]), "")
    if known(row["split"]) and not part:
        raise UserError(
            f"row {row.number} of {table.path} has the split {row['split']}. Write train, val or "
            "test, or rename that column."
        )
    label = row["label"]
    if label.casefold() not in ("na", "none"):  # which may be classes, such as a severity of none
        label = known(label)
    return Entry("", label, known(row["patient"]), part=part, site=known(row["site"]))


def columns_note(table: Table) -> str:
    used = ", ".join(f"{role} from '{heading}'" for role, heading in table.columns.items())
    lacking = "" if "patient" in table.columns else ", and has no column of patients"
    return f"The table gives the {used}{lacking}."
