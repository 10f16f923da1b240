"""Read and write a study folder. docs/architecture.md describes the format."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from filelock import BaseFileLock, FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError

from anc_lightning.base.errors import UserError, first_line
from anc_lightning.base.files import digest, flush_to_disk, naming, slug, write_json, write_text
from anc_lightning.base.outputs import REPORT, STUDY_INDEX, Output, check_new_study
from anc_lightning.study import labels
from anc_lightning.study.labels import Record

FORMAT = 1
_REWRITE = "Run train again to write it anew."
_DAMAGE = (
    ValueError,
    KeyError,
    TypeError,
    FileNotFoundError,
    EOFError,
    BadZipFile,
    SafetensorError,
)


@dataclass(frozen=True)
class FitKey:
    """Which fit: the ids of its split and its method, its run and its fold."""

    split: str
    method: str
    run: int
    fold: int


def method_id(settings: Record, ablation: Record | None) -> str:
    return digest([settings, ablation])


@contextmanager
def reading(path: Path, way_out: str = "Restore it from a backup.") -> Iterator[Path]:
    """Name the file if it turns out to be damaged."""
    try:
        yield path
    except _DAMAGE as error:
        raise UserError(f"{path} is missing or damaged ({first_line(error)}). {way_out}") from error


def check_format(folder: Path, found: object, known: int) -> None:
    if found != known:
        raise UserError(
            f"{folder} is in format {found}, and this version reads format {known}. "
            "Upgrade anc-lightning."
        )


def _take_turn(records: dict[str, Record], key: str) -> None:
    """Of several versions, the report leads with the one that was used last."""
    others = (record.get("turn", 0) for other, record in records.items() if other != key)
    records[key]["turn"] = max(others, default=0) + 1


class Study:
    """A folder of fits. Each appears whole or not at all, so processes can share the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index_file = folder / STUDY_INDEX
        if not self.exists(folder):
            raise UserError(
                f"{folder} is not a study: it has no study.json. Give the folder that train wrote."
            )
        self._load_index()

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / STUDY_INDEX).is_file()

    @classmethod
    def create(cls, folder: Path) -> "Study":
        """Open a study, and start it if it is new. Refuses a folder where its report cannot go."""
        Output(folder / "report", REPORT).check()
        if cls.exists(folder):
            return cls(folder)
        check_new_study(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not cls.exists(folder):
                empty = {
                    "format": FORMAT,
                    "datasets": {},
                    "splits": {},
                    "methods": {},
                    "sweeps": [],
                }
                write_json(folder / STUDY_INDEX, empty)
        return cls(folder)

    def _load_index(self) -> None:
        way_out = "Restore it from a backup or, if train did not write it, use another folder."
        with reading(self._index_file, way_out):
            self._index: dict[str, Any] = json.loads(self._index_file.read_bytes())
            version = int(self._index["format"])
        check_format(self.folder, version, FORMAT)
        with reading(self._index_file, way_out):
            self.datasets: dict[str, Record] = self._index["datasets"]
            self.splits: dict[str, Record] = self._index["splits"]
            self.methods: dict[str, Record] = self._index["methods"]
            self.sweeps: list[Record] = self._index["sweeps"]

    @contextmanager
    def _editing(self) -> Iterator[None]:
        with FileLock(self.folder / ".lock"):
            self._load_index()
            before = digest(self._index)
            yield
            if digest(self._index) != before:
                write_json(self._index_file, self._index)

    def add_dataset(
        self, key: str, name: str, description: Record, catalogue: pd.DataFrame
    ) -> None:
        """File names and the positive class follow the latest command: no fit depends on them."""
        with self._editing():
            if key not in self.datasets:
                taken = [dataset["label"] for dataset in self.datasets.values()]
                self.datasets[key] = {"label": labels.unique(name, taken)}
            self.datasets[key] |= description
            _take_turn(self.datasets, key)
            write_text(self._catalogue_file(key), catalogue.to_csv(index=False))

    def add_split(self, split: Record) -> str:
        with self._editing():
            if (key := digest(split)) not in self.splits:
                label = labels.split_label(split, list(self.splits.values()))
                self.splits[key] = {"label": label} | split
        return key

    def add_method(
        self,
        settings: Record,
        ablation: Record | None,
        departures: Callable[[], list[str]],
        title: str | None = None,
    ) -> str:
        """`settings` are those of the unablated method, which is its ablations' parent."""
        with self._editing():
            if (key := method_id(settings, ablation)) not in self.methods:
                stored = list(self.methods.values())
                method = {
                    "model": settings["model"]["name"],
                    "parent": method_id(settings, None),
                    "ablation": ablation,
                    "departures": departures(),
                    "settings": settings,
                }
                method["variant"] = labels.method_variant(method, stored)
                self.methods[key] = {"label": labels.method_label(method, stored)} | method
            _take_turn(self.methods, key)
            self._entitle(self.methods[key]["model"], title)
        return key

    def _entitle(self, model: str, title: str | None) -> None:
        """A title follows the latest command, unless another model has it."""
        others = [method for method in self.methods.values() if method["model"] != model]
        is_taken = any(title in (other["title"], other["model"]) for other in others)
        for method in self.methods.values():
            if method["model"] == model:
                method["title"] = model if is_taken else title or model

    def add_sweep(self, arguments: list[str], private: list[str], fits: Iterable[FitKey]) -> None:
        """Keep a command that started fits, and the (split, method) pairs that it covers.

        `private` are the keys whose values a shared report must leave out.
        """
        pairs = dict.fromkeys((key.split, key.method) for key in fits)
        sweep = {"arguments": arguments, "private": private, "methods": list(map(list, pairs))}
        with self._editing():
            if sweep not in self.sweeps:
                self.sweeps.append(sweep)

    def dataset_folder(self, dataset: str) -> Path:
        return self.folder / "datasets" / dataset

    def write_audit(self, dataset: str, audit: Record) -> None:
        write_json(self.dataset_folder(dataset) / "audit.json", audit)

    def audit(self, dataset: str) -> Record:
        with reading(self.dataset_folder(dataset) / "audit.json", _REWRITE) as path:
            return json.loads(path.read_bytes())

    def _catalogue_file(self, dataset: str) -> Path:
        return self.dataset_folder(dataset) / "catalogue.csv"

    def catalogue(self, dataset: str) -> pd.DataFrame:
        with reading(self._catalogue_file(dataset), _REWRITE) as path:
            # As text, or a patient 007 would become 7 and a class NA would go missing.
            table = pd.read_csv(path, dtype=str, keep_default_na=False)
            if len(table) != self.datasets[dataset]["slices"]:
                raise ValueError("it does not have a row for each slice")
            return table.astype({"frame": int, "group": int})

    def folds(
        self, split: str, run: int, deal: Callable[[], NDArray[np.int64]]
    ) -> NDArray[np.int64]:
        """Each slice's fold. The first fit of a run deals them, and all the others read them."""
        path = self.folder / "splits" / split / f"run{run}.csv"
        with FileLock(self.folder / ".lock"):
            if not path.exists():
                write_text(path, pd.DataFrame({"fold": deal()}).to_csv(index_label="slice"))
        with reading(path):
            folds = pd.read_csv(path, dtype=np.int64)["fold"].to_numpy()
            if len(folds) != self.datasets[self.splits[split]["dataset"]]["slices"]:
                raise ValueError("it does not have a row for each slice")
        return folds

    def _method_folder(self, split: str, method: str) -> Path:
        def named(label: str, key: str) -> str:
            return f"{slug(label)}-{key}"

        dataset = self.datasets[self.splits[split]["dataset"]]["label"]
        return (
            self.folder
            / "fits"
            / named(dataset, split)
            / named(self.methods[method]["label"], method)
        )

    def fit_folder(self, key: FitKey) -> Path:
        return self._method_folder(key.split, key.method) / f"run{key.run}-fold{key.fold}"

    def has(self, key: FitKey) -> bool:
        is_known = key.split in self.splits and key.method in self.methods
        return is_known and self.fit_folder(key).is_dir()

    def fits(self, split: str, method: str) -> list[FitKey]:
        names = (path.name for path in self._method_folder(split, method).glob("run*"))
        found = filter(None, (re.fullmatch(r"run(\d+)-fold(\d+)", name) for name in names))
        return [
            FitKey(split, method, *pair) for pair in sorted((int(m[1]), int(m[2])) for m in found)
        ]

    def lock(self, key: FitKey) -> BaseFileLock:
        """Held by the process that runs a fit, which may take it more than once."""
        return FileLock(self.folder / ".locks" / digest(vars(key)), is_singleton=True)

    @contextmanager
    def writing(self, key: FitKey) -> Iterator[tuple[Path, Path] | None]:
        """Yield the folder that becomes the fit, and a scratch folder that outlives a crash.

        A second process waits for the first, and gets None if that one finished the fit.
        """
        work = self.folder / "unfinished" / digest(vars(key))
        with self.lock(key), naming(work):
            if self.has(key):
                yield None
                return
            (work / "fit").mkdir(parents=True, exist_ok=True)
            for file in filter(Path.is_file, list((work / "fit").rglob("*"))):
                if not file.match("overlays/epoch-*"):  # which a resumed fit cannot draw again
                    file.unlink()
            yield work / "fit", work
            for file in filter(Path.is_file, (work / "fit").rglob("*")):
                flush_to_disk(file)
            self.fit_folder(key).parent.mkdir(parents=True, exist_ok=True)
            (work / "fit").rename(self.fit_folder(key))
            shutil.rmtree(work)
