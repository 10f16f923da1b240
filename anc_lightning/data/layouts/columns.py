"""The columns of a user's table, and what their cells mean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from anc_lightning.base.errors import UserError
from anc_lightning.data.classes import MINUS
from anc_lightning.data.layouts.listing import PARTS, Entry
from anc_lightning.data.spelling import fold
from anc_lightning.data.tables import Headings, MissingColumns, Row, Table, read_table

_PERSON = "(patient(en|e)?|paciente|paziente|participante?|subject|proband(en)?|患者|病人)"
_ID = "(ids?|uid|no?|nr|num|number|nummer|num[eé]ro|code|identifier|key|编号|号)"
_ANONYMOUS = "(anon|anonymi[sz]ed|pseudo|unique|study)?"
_PATIENT = re.compile(
    f"{_ANONYMOUS}({_PERSON}{_ID}?|(pat|pt|subj){_ID}|{_ID}(of|de|del|do|du)?{_PERSON})"
)
# These may hold patients, or scans, or the rows' numbers.
_POSSIBLE_ID = re.compile(
    f"{_ANONYMOUS}(id|uid|pid|name|pseudonym|pat|{_PERSON}name|series(instance)?u?id"
    f"|(case|person|record|medicalrecord|accession|study|exam|scan|volume|ct)(instance)?{_ID}?)"
)
# A column of patients that went unnoticed would leak, so its usual headings are known.
HEADINGS: Headings = {
    "path": ["path", "file", "file name", "file path", "image", "image name", "image path"],
    "label": ["label", "class", "diagnosis"],
    "patient": [
        *("patient", "patient id", "patient no", "subject", "subject id", "case id", "mrn"),
        _PATIENT,
    ],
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
    headings = {**HEADINGS, **{role: [heading] for role, heading in named.items()}}
    try:
        table = read_table(path, headings, required, _POSSIBLE_ID)
    except MissingColumns as error:
        raise MissingColumns(
            f"{error} Name yours with dataset.columns.label=HEADING and so on."
        ) from error
    if absent := [role for role in named if role not in table.columns]:
        raise MissingColumns(
            f"{path} has no column {named[absent[0]]}. Correct dataset.columns.{absent[0]}."
        )
    return table


def read_given_table(
    path: Path, named: Mapping[str, str], required: Sequence[Sequence[str]] = _KINDS
) -> Table:
    """A sheet that the user points to may call its patients ID: the scans' names will tell."""
    try:
        return read_columns(path, named, required)
    except MissingColumns:
        with suppress(MissingColumns):
            return read_columns(path, {"patient": "ID", **named}, required)
        raise


def has_plain_ids(table: Table) -> bool:
    """Whether the heading of the table's patients leaves open what they are."""
    return fold(table.columns.get("patient", "")) == "id"


def known(text: str) -> str:
    return "" if text.casefold() in _UNKNOWN else text


def row_entries(table: Table) -> Iterator[tuple[Row, Entry]]:
    """What each row says of its scans, whose paths are yet to be filled in."""
    has_plus = any(set(fold(label)) == {"+"} for label in {row["label"] for row in table.rows})
    return ((row, _row_entry(table, row, has_plus)) for row in table.rows)


def _row_entry(table: Table, row: Row, has_plus: bool) -> Entry:
    part = PARTS.get(fold(row["split"]), "")
    if known(row["split"]) and not part:
        raise UserError(
            f"row {row.number} of {table.path} has the split {row['split']}. Write train, val or "
            "test, or rename that column."
        )
    label = row["label"]
    if has_plus and MINUS.fullmatch(label):  # elsewhere a dash marks a gap
        label = "-"
    elif label.casefold() not in ("na", "none"):  # which may be classes, such as a severity of none
        label = known(label)
    return Entry("", label, known(row["patient"]), part=part, site=known(row["site"]))


def columns_note(table: Table) -> str:
    used = ", ".join(f"{role} from '{heading}'" for role, heading in table.columns.items())
    lacking = "" if "patient" in table.columns else ", and has no column of patients"
    return f"The table gives the {used}{lacking}."
