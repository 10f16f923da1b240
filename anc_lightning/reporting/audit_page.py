"""Write an audit's page and its audit.json, and say its verdict."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from anc_lightning.auditing.audit import Findings, slice_names
from anc_lightning.auditing.contact_sheet import ODDEST, contact_sheet
from anc_lightning.base.errors import first_few
from anc_lightning.base.files import write_json, write_text
from anc_lightning.base.outputs import AUDIT, Output
from anc_lightning.data.dataset import Dataset
from anc_lightning.evaluation.shortcuts import CONTROLS, MARGIN
from anc_lightning.reporting.html import render_page
from anc_lightning.reporting.phrases import counted, span

_SHOWN = 24  # sets of copies, and blank slices
_LISTED = 500  # series and exclusions
_EXAMPLES = 5
_FEW_GROUPS = 40
_SIDE = 160
_OUTLINE = (255, 176, 0)


def write_audit(folder: Path, name: str, dataset: Dataset, findings: Findings) -> None:
    names = slice_names(dataset.catalogue)
    rows = {slice_name: row for row, slice_name in enumerate(names)}

    def tile(row: int, lungs: NDArray[np.bool_] | None = None) -> dict[str, Any]:
        facts = dataset.catalogue.iloc[row]
        words = [facts.label, facts.part, facts.patient and f"id {facts.patient}"]
        words += ["no lungs found"] if lungs is not None and not lungs.any() else []
        return {
            "png": _png(dataset.pixels[row], lungs),
            "name": names[row],
            "facts": ", ".join(filter(None, words)),
        }

    # The worst first, since only some are shown.
    kinds = {
        "duplicates_across_classes": "across classes",
        "duplicates_across_split": "across the split",
    }
    copies: dict[tuple[str, ...], list[str]] = {}
    for kind in [*kinds, "duplicates"]:
        for members in findings[kind]:
            copies.setdefault(tuple(members), []).extend([kinds[kind]] if kind in kinds else [])
    of_class = {
        label: np.flatnonzero(dataset.labels == k) for k, label in enumerate(dataset.classes)
    }
    sheet = contact_sheet(dataset.pixels, dataset.catalogue.group.to_numpy())
    page = render_page(
        "audit.html",
        name=name,
        audit=findings,
        verdict=verdict(name, findings),
        cohort=[_cohort_row(row) for row in findings["cohort"]],
        controls=[_control_row(*pair) for pair in findings["control_details"].items()],
        margin=MARGIN,
        means={label: _png(_mean(dataset, k)) for k, label in enumerate(dataset.classes)},
        examples={label: list(map(tile, own[:_EXAMPLES])) for label, own in of_class.items()},
        copies=[
            (marks, [tile(rows[member]) for member in members[:_EXAMPLES]], len(members))
            for members, marks in list(copies.items())[:_SHOWN]
        ],
        sheet=[tile(*one) for one in sheet],
        oddest=ODDEST,
        without_lungs=sum(not one.lungs.any() for one in sheet),
        blanks=[tile(rows[member]) for member in findings["blank"][:_SHOWN]],
        choices=sorted(findings["choices"], key=lambda choice: choice["taken"])[:_LISTED],
        first_few=first_few,
    )
    with Output(folder, AUDIT).writing() as scratch:
        write_json(scratch / "audit.json", {"dataset": name} | findings)
        write_text(scratch / "index.html", page)


def verdict(name: str, findings: Findings) -> list[str]:
    """What the dataset holds, how it is grouped, and whether anything is wrong."""
    patients = f" of {counted(findings['patients'], 'patient')}" if findings["patients"] else ""
    origin = " (synthetic)" if findings["origin"] == "synthetic" else ""
    lines = [
        f"{name}{origin}: {findings['slices']} slices{patients}, in {len(findings['classes'])} "
        f"classes. Folds keep {counted(findings['groups'], 'group')} whole."
    ]
    if inferred := findings["slices_in_inferred_groups"]:
        lines.append(
            f"Groups were inferred from the looks of {inferred} slices with no patient id."
        )
    count = len(findings["warnings"])
    if findings["groups"] < _FEW_GROUPS:
        lines.append("With so few, a control can raise an alarm by luck, or miss a true shortcut.")
    lines += [
        f"Undecided: {CONTROLS[control]} scores {score['balanced_accuracy']:.1f}, as a shortcut "
        "would, but these patients are too few to rule out luck."
        for control, score in findings["control_details"].items()
        if score["undecided"]
    ]
    if any(warning["kind"] in CONTROLS for warning in findings["warnings"]):
        return [
            *lines,
            "Verdict: a good score on this data would not show that a model sees disease.",
        ]
    if count:
        return [*lines, f"Verdict: {counted(count, 'warning')} to look at before training."]
    return [*lines, "Verdict: no alarm. That rules out only the faults that the audit looks for."]


def _cohort_row(row: Mapping[str, Any]) -> list[object]:
    def commonest(counts: Mapping[str, int]) -> str:
        return first_few([f"{value} ({count})" for value, count in counts.items()], 3)

    counts = [row[key] or "none" for key in ("patients", "scans", "slices", "exclusions")]
    kinds = [commonest(row[key]) for key in ("sizes", "formats", "scanners")]
    return [row["label"] or "no class", row["site"] or "unknown", *counts, *kinds]


def _control_row(name: str, score: Mapping[str, Any]) -> Sequence[str]:
    balanced = f"{score['balanced_accuracy']:.1f} ({span(score['low'], score['high'])})"
    outcome = "shortcut" if score["shortcut"] else "undecided" if score["undecided"] else "no alarm"
    return [CONTROLS[name], f"{score['accuracy']:.1f}", balanced, outcome]


def _mean(dataset: Dataset, label: int) -> NDArray[np.uint8]:
    in_class = (dataset.labels == label)[:, None, None]  # indexing would copy the whole class
    return dataset.pixels.mean(0, where=in_class).round().astype(np.uint8)


def _png(pixels: NDArray[np.uint8], outlined: NDArray[np.bool_] | None = None) -> bytes:
    picture = Image.fromarray(pixels).resize((_SIDE, _SIDE))
    if outlined is not None:
        mask = Image.fromarray(outlined * np.uint8(255)).resize(picture.size)
        edge = mask.point(lambda grey: 255 * (grey > 127)).filter(ImageFilter.FIND_EDGES)
        # White gives its place in the palette to the outline: colour would treble the page.
        picture = picture.point(lambda grey: min(grey, 254))
        picture.paste(255, mask=edge)
        picture.putpalette([*np.arange(255).repeat(3).tolist(), *_OUTLINE])
    encoded = io.BytesIO()
    picture.save(encoded, "PNG")
    return encoded.getvalue()
