"""The model card of an export: what it was trained on, how it scored, and what to beware of."""

from anc_lightning.evaluation.scores import MAIN
from anc_lightning.inference.saved import SYNTHETIC, SavedModel
from anc_lightning.reporting import findings
from anc_lightning.reporting.formats import markdown_grid, markdown_text
from anc_lightning.reporting.phrases import contents, counted, method_name, training
from anc_lightning.reporting.section import Section, read_sections
from anc_lightning.reporting.summary import Summary
from anc_lightning.reporting.table import HEADINGS, interval_cell
from anc_lightning.study.store import FitKey, Study

_USE = """## Use

```python
from anc_lightning.inference import load_model

table = load_model("THIS_FOLDER").predict("scans")
```

Or `anc predict THIS_FOLDER scans --out results`. Each grey slice (CT in the lung window) is
stretched to 0..255, cropped by {crop} pixels (top, left, bottom, right), resized bilinearly to
{size} x {size} and rounded. `model.json` has the classes in order.
"""
_OWN_CODE = """It needs code that is not in this folder: {}. Put that on the path, as it was in
training, and add `trust=True` or `--trust`.
"""
_ONNX = """`model.onnx` takes `slices`, those values over 255 as float32 (N, 1, {size}, {size}), and
gives `probabilities`.
"""
_PRIVACY = """## Privacy

This folder holds no path, patient id or image. It holds a digest and a 64-byte perceptual hash of
each slice, so someone who has a slice can tell whether it was in the study. Any model may also
reveal its training data.
"""


def model_card(study: Study, fit: FitKey, model: SavedModel, has_onnx: bool) -> str:
    """It names no path and no patient."""
    section = next(own for own in read_sections(study, None) if own.split_id == fit.split)
    summary = next(own for own in section.summaries if own.results.method_id == fit.method)
    dataset, own = section.dataset, model.description
    warnings = findings.warnings(section)
    if dataset["origin"] == "synthetic":
        warnings.insert(0, SYNTHETIC)
    parts = [
        f"# {markdown_text(method_name(summary.method))}\n",
        "**For research use only.** This is not a medical device. Do not use it for decisions "
        "about a patient.\n",
        "## Data and training\n",
        markdown_text(
            f"{section.name}: {contents(dataset)}. {own.method}, {training(summary.method)}. The "
            f"probabilities are the mean of {counted(len(model.members), 'member')}: fold "
            f"{', '.join(str(member.fold) for member in model.members)} of run {fit.run}."
        )
        + "\n",
        f"## {'Test' if section.split['kind'] == 'official' else 'Cross-validated'} figures\n",
        _figures(section, summary),
        "## Warnings of the audit and the report\n",
        "".join(f"- {markdown_text(warning)}\n" for warning in warnings or ["None."]),
        _USE.format(crop=own.crop, size=own.size),
        *([_OWN_CODE.format(markdown_text(", ".join(own.own_code)))] if own.own_code else []),
        *([_ONNX.format(size=own.size)] if has_onnx else []),
        _PRIVACY,
    ]
    return "\n".join(parts)


def _figures(section: Section, summary: Summary) -> str:
    if not summary.results.complete_runs:
        return "Not measured: no run of this method has all its folds.\n"
    columns = {"Per slice": summary.slices, "Per patient": summary.patients}
    columns |= {method_name(own.method): own.slices for own in section.controls}
    scores = {name: own for name, own in columns.items() if own}
    rows = [[HEADINGS[n], *(interval_cell(own, n) for own in scores.values())] for n in MAIN]
    return (
        markdown_grid(["", *scores], rows)
        + f"\nIn percent, over {counted(len(summary.results.complete_runs), 'run')}, with 95% "
        f"intervals that allow for the luck of {section.luck}. Each slice was scored by the one "
        "network or estimator that held it out, not by the mean of the members. Expect lower "
        "figures on scans from elsewhere.\n"
    )
