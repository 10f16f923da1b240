"""Write a section's methods paragraph from what its fits recorded, and list how it was made."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from anc_lightning.base.privacy import arguments_without_paths, without_paths
from anc_lightning.reporting.paper import CITATION, PROTOCOL
from anc_lightning.reporting.phrases import (
    contents,
    counted,
    grouping,
    is_from_scratch,
    is_network,
    is_tuned,
    listed,
    method_name,
    resampled,
    split_name,
)
from anc_lightning.reporting.section import Section
from anc_lightning.study.labels import Record

_FOLDS = {
    "patient": "stratified {folds}-fold cross-validation, in which {together} stayed in one fold",
    "slice": "stratified {folds}-fold cross-validation by slice, in which a patient could be on "
    "both sides of a fold",
    "site": "cross-validation that held out each of {folds} sites in turn",
    "official": "the dataset's official split",
}


@dataclass(frozen=True)
class MethodsText:
    title: str
    paragraph: str
    departures: list[str]
    commands: list[str]

    def __str__(self) -> str:
        departures = "".join(f"- {line}\n" for line in self.departures)
        commands = "".join(f"    {line}\n" for line in self.commands)
        return (
            f"Methods: {self.title}\n\n{self.paragraph}\n\nDepartures from the paper's protocol:\n"
            f"{departures}\nTo repeat it:\n{commands}"
        )


def methods_text(section: Section, sweeps: Sequence[Record], share: bool) -> MethodsText:
    stored = [own.results for own in section.scored if not is_tuned(own.method)]
    methods = [own.method for own in stored]
    fits = [fit for own in stored for fit in own.records.values()]
    paragraph = [
        _data(section, methods, fits[0]),
        _folds(section, methods),
        *_recipes(methods),
        _statistics(section),
        _software(fits),
    ]
    pairs = [[own.split_id, own.method_id] for own in stored]
    commands = [
        arguments_without_paths(sweep["arguments"], sweep["private"])
        if share
        else sweep["arguments"]
        for sweep in sweeps
        if any(pair in sweep["methods"] for pair in pairs)
    ]
    return MethodsText(
        section.name,
        " ".join(paragraph),
        _departures(section, methods),
        list(dict.fromkeys(shlex.join(["anc", "train", *command]) for command in commands)),
    )


def _either(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))


def _setting(methods: Sequence[Record], key: str) -> str:
    return _either(method["settings"][key] for method in methods if key in method["settings"])


def _runs(section: Section) -> str:
    return _either(sorted(len(own.slices.runs) for own in section.scored))


def _data(section: Section, methods: Sequence[Record], fit: Record) -> str:
    dataset, size = section.dataset, _setting(methods, "size")
    sentences = [f"The {dataset['origin']} dataset {dataset['label']} has {contents(dataset)}."]
    if scans := len(set(section.reference.results.catalogue.scan) - {""}):
        count = fit["config"]["dataset"]["slices"]
        taken = "every slice" if count == "all" else f"up to {count} slices, spread over the lungs"
        sentences.append(
            f"Each of {scans} series or volumes gave {taken}. CT in Hounsfield units was given "
            "the lung window (centre -600, width 1500)."
        )
    crops = [method["settings"]["crop"] for method in methods]
    crop = f", cropped by {_either(crops)} pixels (top, left, bottom, right)"
    sentences.append(
        f"Slices were made grey, stretched to the full range{crop if any(map(any, crops)) else ''} "
        f"and resized to {size} pixels a side."
    )
    return " ".join(sentences)


def _folds(section: Section, methods: Sequence[Record]) -> str:
    dataset, split = section.dataset, section.split
    together = f"each {grouping(dataset)}'s slices and their near-duplicates"
    if dataset["inferred"]:
        together += " (groups were inferred from the slices' looks, for want of patient ids)"
    folds = _FOLDS[split["kind"]].format(folds=split["folds"], together=together)
    text = (
        f"Methods were evaluated on the same folds, in {counted(_runs(section), 'run')} of "
        f"{folds}. The seed was {split['seed']}; each run's folds and each fit's random numbers "
        "derive from it."
    )
    if "left_out" in split:
        text += (
            f" The {split['shared']} {resampled(dataset)} on two sides of the split were left out "
            "of training wherever they were held out."
        )
    shares = _either(f"{100 * method['settings']['validation']:g}%" for method in methods)
    if shares != "0%" and split["kind"] != "official":
        text += f" Of each fit's training data, {shares} was set aside for validation."
    return text


def _recipes(methods: Sequence[Record]) -> list[str]:
    """A sentence for each set of methods that were trained alike."""
    alike = defaultdict(list)
    for method in methods:
        recipe = _network(method) if is_network(method) else _estimator(method)
        alike[recipe].append(method_name(method, marked=False))
    sentences = [
        f"{listed(names)} {'was' if len(names) == 1 else 'were'} {recipe}."
        for recipe, names in alike.items()
    ]
    if any(is_network(method) for method in methods):
        sentences.append(
            "Networks minimised cross-entropy with the classes weighted equally, under a one-cycle "
            "schedule, and their last epoch's weights predicted the held-out slices once."
        )
    return sentences


def _network(method: Record) -> str:
    settings, ablation = method["settings"], method["ablation"] or {}
    model, optimizer = settings["model"], settings["model"]["optimizer"]
    augmentation = settings["augmentation"] | ablation.get("augmentation", {})
    if not augmentation.get("enabled", True):
        views = "no augmentation"
    elif "pipeline" in augmentation:
        views = f"the Albumentations pipeline {augmentation.get('name', '')}".rstrip()
    else:
        views = f"{2 * len(augmentation.get('operations', range(9)))}-way augmentation"
    names = {"lr": "peak learning rate", "weight_decay": "weight decay"}
    options = [f"{name} {optimizer[key]}" for key, name in names.items() if key in optimizer]
    options.append(f"batches of {settings['batch_size']}")
    # Of a user's network with no such key, we cannot know.
    is_ours = model["network"]["_target_"].startswith("anc_lightning.")
    pretrained = model["network"].get("pretrained", False if is_ours else None)
    start = {True: " from pretrained weights", False: " from scratch"}.get(pretrained, "")
    return (
        f"trained{start}{_permuted(method)} for {counted(settings['epochs'], 'epoch')} with "
        f"{_short(optimizer)} ({', '.join(options)}) "
        f"and {views}"
    )


def _estimator(method: Record) -> str:
    model = method["settings"]["model"]
    features = model["features"]
    options = [f"{key} {features[key]}" for key in ("wavelet", "levels") if key in features]
    kind = _short(features).replace("_", " ") + (f" ({', '.join(options)})" if options else "")
    if model.get("control"):
        return f"fitted{_permuted(method)} for control, by {_short(model['estimator'])}"
    kind = kind.replace("shannon", "wavelet Shannon").replace("renyi", "wavelet Rényi")
    estimator = without_paths(model["estimator"])
    settings = ", ".join(f"{key} {estimator[key]}" for key in estimator if key != "_target_")
    is_ours = estimator["_target_"].startswith("anc_lightning.")
    how = "" if is_ours else f", as {_short(estimator)}({settings}),"
    scaled = "" if model.get("raw_features") else "standardised "
    return f"fitted{_permuted(method)}{how} to {scaled}{kind} of the plain slices"


def _permuted(method: Record) -> str:
    return " on permuted labels" if (method["ablation"] or {}).get("permute_labels") else ""


def _short(part: Record) -> str:
    return str(part["_target_"]).rpartition(".")[2]


def _statistics(section: Section) -> str:
    text = (
        "Each run's held-out predictions were pooled, the likeliest class was taken, and the "
        "indicators were averaged over runs. Their 95% intervals are Wilson's, with a variance "
        f"that adds jackknife estimates over {section.luck}, and Satterthwaite's degrees of "
        "freedom."
    )
    if section.table8.against or section.table7.against:
        text += (
            " Methods were compared on MCC and AUC by a paired t-test with the same variance, and "
            "Holm's correction within each table."
        )
    if any(is_tuned(own.method) for own in section.scored):
        text += " A tuned row takes, in each fold, the setting with the highest validation MCC."
    return text


def _software(fits: Sequence[Record]) -> str:
    versions = [
        f"{name} {_either(fit['versions'].get(name) for fit in fits)}"
        for name in fits[0]["versions"]
    ]
    devices = _either("{accelerator} ({precision})".format(**fit["hardware"]) for fit in fits)
    return f"Fits ran on {devices}, with {listed(versions)}."


def _departures(section: Section, methods: Sequence[Record]) -> list[str]:
    split = section.split
    lines = [f"The data are not the private datasets of {CITATION}."]
    for what, ours, key in [
        ("Runs", _runs(section), "runs"),
        ("Folds", str(split["folds"]), "folds"),
        ("Pixels a side", _setting(methods, "size"), "size"),
        ("Augmented views seen of each slice (epochs)", _setting(methods, "epochs"), "epochs"),
    ]:
        if ours not in ("", str(PROTOCOL[key])):
            lines.append(f"{what}: {ours}, where the paper has {PROTOCOL[key]}.")
    if (crop := _setting(methods, "crop")) != str([PROTOCOL["crop"]] * 4):
        crop = crop.replace(str([0] * 4), "none")
        lines.append(f"Crop: {crop}, where the paper cuts 200 pixels from each side of 1024.")
    if split["kind"] != "slice":
        lines.append(
            f"Split: {split_name(section.dataset, split)}, where the paper appears to split by "
            "image."
        )
    if _setting(methods, "validation") not in ("0", "0.0") or split["kind"] == "official":
        lines.append("Validation slices are not trained on, where the paper sets none aside.")
    if scratch := [method_name(m, marked=False) for m in methods if is_from_scratch(m)]:
        lines.append(f"Without their pretrained weights: {listed(scratch)}.")
    if changed := [method["label"] for method in methods if method["departures"]]:
        lines.append(f"With settings other than the defaults: {listed(changed)}.")
    lines.append(
        "The optimiser, most augmentation strengths and the baselines' sizes are this software's "
        "choices, not the paper's."
    )
    return lines
