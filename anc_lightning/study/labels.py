"""Give each dataset, split and method a readable label that nothing else in the study has."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any

from anc_lightning.base.privacy import without_paths

Record = dict[str, Any]

_MAX_DIFFERENCES = 4


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def differences(settings: Mapping[str, Any], reference: Mapping[str, Any]) -> list[str]:
    """`key=value` for each setting that is not the reference's. A model's keys go unprefixed."""
    ours, theirs = flatten(settings), flatten(reference)
    changed = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    if "augmentation.name" in changed:  # which accounts for every key beneath it
        changed = [
            k for k in changed if k == "augmentation.name" or not k.startswith("augmentation.")
        ]
    return [
        f"{key.removeprefix('model.').removesuffix('.name')}={_text(without_paths(ours.get(key)))}"
        for key in changed
    ]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def unique(label: str, taken: Collection[str]) -> str:
    candidates = (label if number == 1 else f"{label}~{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def _bracketed(items: Sequence[str]) -> str:
    shown = list(dict.fromkeys(items))
    return f"[{','.join(shown[:_MAX_DIFFERENCES])}]" if shown else ""


def split_label(split: Record, stored: Sequence[Record]) -> str:
    """The kind, followed by what tells it from the dataset's first split of that kind."""
    rivals = [s for s in stored if (s["dataset"], s["kind"]) == (split["dataset"], split["kind"])]
    ours = {key: split[key] for key in ("folds", "seed")}
    changes = differences(ours, {key: rivals[0][key] for key in ours}) if rivals else []
    return unique(split["kind"] + _bracketed(changes), [rival["label"] for rival in rivals])


def method_variant(method: Record, stored: Sequence[Record]) -> str:
    """The bracketed end of a method's label, which its ablations share.

    It lists the departures from the model's YAML file. Where another method has those already,
    it adds what tells the two apart.
    """
    kin, ours = [m for m in stored if m["model"] == method["model"]], method["settings"]
    rivals = {m["variant"]: m["settings"] for m in kin if not _are_twins(m, method)}
    for variant, settings in rivals.items():
        if settings == ours:
            return str(variant)
    for twin in kin:
        if _are_twins(twin, method) and twin["variant"] not in rivals:
            return str(twin["variant"])
    variant = _bracketed(method["departures"])
    if variant in rivals:
        changes = differences(_without_values(ours), _without_values(rivals[variant]))
        variant = _bracketed([*method["departures"], *(changes or ["features=changed"])])
    return unique(variant, {m["variant"] for m in kin})


def _are_twins(first: Record, second: Record) -> bool:
    """A user's features give a method another id on each dataset. It keeps one label."""
    settings = first["settings"], second["settings"]
    one, other = (item.get("values", {}).get("dataset") for item in settings)
    return one != other and _without_values(settings[0]) == _without_values(settings[1])


def _without_values(settings: Record) -> Record:
    return {key: value for key, value in settings.items() if key != "values"}


def method_label(method: Record, stored: Sequence[Record]) -> str:
    ablation = f"+{method['ablation']['name']}" if method["ablation"] else ""
    taken = [other["label"] for other in stored if not _are_twins(other, method)]
    return unique(method["model"] + ablation + method["variant"], taken)
