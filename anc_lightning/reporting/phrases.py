"""How the plan and the tables speak of a stored dataset, split and method."""

from anc_lightning.study.labels import Record

_UNEVEN = 1.25  # times the size of an even fold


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


def training(method: Record) -> str:
    epochs, size = method["settings"]["epochs"], method["settings"]["size"]
    return f"{epochs} {'epoch' if epochs == 1 else 'epochs'} at {size} pixels"


def caveats(dataset: Record, split: Record) -> list[str]:
    """What may make the figures from this split mislead."""
    if split["kind"] == "slice":
        return ["Split by slice: a patient can be on both sides of a fold, which flatters results."]
    if split["kind"] == "official":
        shared = f"{split['shared']} patients or sets of near-duplicates are in two official parts."
        return [shared] if split["shared"] else []
    sentences = []
    if dataset["without_patient"]:
        sentences.append(
            f"{dataset['without_patient']} of {dataset['slices']} slices have no patient id: only "
            "their near-duplicates are kept together, so a patient may be on both sides of a fold."
        )
    if dataset["mixed_patients"]:
        sentences.append(
            f"{dataset['mixed_patients']} patient ids occur in more than one class, "
            "and each counts as one person."
        )
    if dataset["largest_group"] > _UNEVEN * dataset["slices"] / split["folds"]:
        sentences.append(
            f"One patient or chain of near-duplicates holds {dataset['largest_group']} of "
            f"{dataset['slices']} slices, so the folds are uneven."
        )
    return sentences
