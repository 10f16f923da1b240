"""How the plan and the report speak of a stored dataset, split and method, and of numbers."""

import math
from collections.abc import Sequence

from anc_lightning.study.labels import Record
from anc_lightning.study.versions import is_leaky

_UNEVEN = 1.25  # times the size of an even fold


def dataset_name(dataset: Record) -> str:
    return dataset["label"] + (" (synthetic)" if dataset["origin"] == "synthetic" else "")


def grouping(dataset: Record) -> str:
    """What stands for a patient in this dataset."""
    kinds = {
        "patient": dataset["patients"],
        "scan": dataset["without_patient"] - dataset["inferred"],
        "inferred group": dataset["inferred"],
    }
    return " or ".join(kind for kind, count in kinds.items() if count)


def split_name(dataset: Record, split: Record) -> str:
    if split["kind"] == "official":
        return f"split {split['label']}"
    return f"{split['folds']} folds by {split['label'].replace('patient', grouping(dataset))}"


def contents(dataset: Record) -> str:
    counts = zip(dataset["classes"], dataset["counts"], strict=True)
    patients = f" of {dataset['patients']} patients" if dataset["patients"] else ""
    positive = f"; positive: {dataset['positive']}" if dataset["positive"] else ""
    classes = ", ".join(f"{count} {name}" for name, count in counts)
    return f"{dataset['slices']} slices{patients} ({classes}){positive}"


def resampled(dataset: Record) -> str:
    return grouping(dataset).replace(" or ", "s or ") + "s"


def training(method: Record) -> str:
    settings = method["settings"]
    epochs = f"{counted(settings['epochs'], 'epoch')} " if is_network(method) else "features "
    return f"{epochs}at {settings['size']} pixels"


def is_control(method: Record) -> bool:
    return bool(method["settings"]["model"].get("control"))


def is_network(method: Record) -> bool:
    return "epochs" in method["settings"]


def is_tuned(method: Record) -> bool:
    """Whether it is a row that takes each fold from one of several stored methods."""
    return "tuned_from" in method


def is_from_scratch(method: Record) -> bool:
    """Whether it goes without pretrained weights that it could have had."""
    return method["settings"]["model"].get("network", {}).get("pretrained") is False


def scratch_mark(method: Record) -> str:
    settings = method.get("tuned_from", [method])
    count = sum(map(is_from_scratch, settings))
    return (
        "" if not count else " (from scratch)" if count == len(settings) else " (some from scratch)"
    )


def method_name(method: Record, marked: bool = True) -> str:
    """Its label, with the model's title in place of its name. `anc+no_attention` is ANC-NA."""
    ending = method["label"].removeprefix(method["model"])
    if method["model"] == "anc":
        ending = ending.replace("+no_attention", "-NA", 1)
    marks = scratch_mark(method) + " (out of date)" * ("replaced_by" in method)
    return method["title"] + ending + marks * marked


def counted(count: int | str, noun: str) -> str:
    return f"{count} {noun}{'' if str(count) == '1' else 's'}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def number(value: float, digits: int = 2) -> str:
    return "undefined" if math.isnan(value) else f"{value:z.{digits}f}"


def span(low: float, high: float) -> str:
    return "undefined" if math.isnan(low) else f"{number(low, 1)} to {number(high, 1)}"


def signed(difference: float, low: float, high: float) -> str:
    """A difference, and its interval if it was tested."""
    if math.isnan(difference):
        return "undefined"
    return f"{difference:+z.1f}" + ("" if math.isnan(low) else f" ({span(low, high)})")


def p_value(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def p_is(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def caveats(dataset: Record, split: Record) -> list[str]:
    """What may make the figures from this split mislead."""
    if split["kind"] == "slice":
        return ["Split by slice: a patient can be on both sides of a fold, which flatters results."]
    if split["kind"] in ("official", "site"):
        return [_on_two_sides(dataset, split)] if split["shared"] else []
    sentences = []
    if dataset["inferred"]:
        sentences.append(
            f"Groups were inferred: {dataset['inferred']} of {dataset['slices']} slices have no "
            "patient id, and stay with their look-alikes. A patient may still be on both sides of "
            "a fold."
        )
    if unnamed := dataset["without_patient"] - dataset["inferred"]:
        sentences.append(
            f"{unnamed} of {dataset['slices']} slices are of scans with no patient id, so two "
            "examinations of one person may be on both sides of a fold."
        )
    if dataset["largest_group"] > _UNEVEN * dataset["slices"] / split["folds"]:
        sentences.append(
            f"One patient or chain of near-duplicates holds {dataset['largest_group']} of "
            f"{dataset['slices']} slices, so the folds are uneven."
        )
    return sentences


def _on_two_sides(dataset: Record, split: Record) -> str:
    sides = "official parts" if split["kind"] == "official" else "sites"
    shared = f"{split['shared']} {resampled(dataset)}, with their near-duplicates,"
    outcome = (
        "These fits were trained on them, which flatters the results. Run train again."
        if is_leaky(split)
        else "A fit that holds one out does not train on it: that leaves out "
        f"{counted(split['left_out'], 'slice')}."
    )
    return f"{shared} are in two {sides}. {outcome}"
