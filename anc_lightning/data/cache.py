"""Keep a dataset once it is decoded, for as long as its files and our code stay the same."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from anc_lightning.base.caching import load_or_make
from anc_lightning.base.files import digest
from anc_lightning.base.source import layers_digest
from anc_lightning.data.decoding import Slices
from anc_lightning.data.finding import stamp
from anc_lightning.data.selection import Choice


class Contents(NamedTuple):
    slices: Slices
    choices: list[Choice]
    notes: list[str]
    base: str  # the folder that the catalogue's paths are relative to
    stamps: dict[str, str]  # of every path that it was made from, taken before reading


def cached(folder: Path, key: object, make: Callable[[], Contents]) -> Contents:
    """Load what `key` describes, or make it if it is missing, damaged or out of date."""
    return load_or_make(folder / f"{digest(key)}.npz", _load, make, _save)


def _load(path: Path) -> Contents | None:
    with path.open("rb") as file, np.load(file) as arrays:
        record = json.loads(arrays["record"].tobytes())
        stamps = record["stamps"]
        if record["code"] != layers_digest("data") or any(
            stamp(Path(p)) != was for p, was in stamps.items()
        ):
            return None
        slices = Slices(pd.DataFrame(record["catalogue"]), *(arrays[n] for n in Slices._fields[1:]))
    choices = [Choice(*choice) for choice in record["choices"]]
    return Contents(slices, choices, record["notes"], record["base"], stamps)


def _save(path: Path, contents: Contents) -> None:
    record = contents._asdict()
    arrays = record.pop("slices")._asdict()
    catalogue = arrays.pop("catalogue")
    record |= {"catalogue": catalogue.to_dict("list"), "code": layers_digest("data")}
    text = np.frombuffer(json.dumps(record).encode(), np.uint8)
    np.savez(path, record=text, **arrays)
