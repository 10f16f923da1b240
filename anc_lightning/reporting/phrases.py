"""How the plan and the tables speak of a stored dataset and split."""

from anc_lightning.study.labels import Record


def dataset_name(dataset: Record) -> str:
    return dataset["label"] + (" (synthetic)" if dataset["synthetic"] else "")


def split_name(dataset: Record, split: Record) -> str:
    if split["kind"] == "official":
        return f"split {split['label']}"
    unit = split["label"] if dataset["patients"] else split["label"].replace("patient", "image")
    return f"{split['folds']} folds by {unit}"


def contents(dataset: Record) -> str:
    counts = zip(dataset["classes"], dataset["counts"], strict=True)
    patients = f" of {dataset['patients']} patients" if dataset["patients"] else ""
    positive = f"; positive: {dataset['positive']}" if dataset["positive"] else ""
    classes = ", ".join(f"{count} {name}" for name, count in counts)
    return f"{dataset['slices']} slices{patients} ({classes}){positive}"


def caveats(dataset: Record, split: Record) -> list[str]:
    """Why figures from this split may flatter a method."""
    if split["kind"] == "slice":
        return ["Split by slice: a patient can be on both sides of a fold, which flatters results."]
    if split.get("shared"):
        return [f"{split['shared']} patients or sets of near-duplicates are in two official parts."]
    if dataset["without_patient"]:
        return [
            f"{dataset['without_patient']} of {dataset['slices']} slices have no patient id: only "
            "their near-duplicates are kept together, so a patient may be on both sides of a fold."
        ]
    return []
