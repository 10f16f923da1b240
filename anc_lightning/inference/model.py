"""Load a study's or an export's model, and apply it to files."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anc_lightning.base.errors import UserError
from anc_lightning.base.files import user_path
from anc_lightning.data.readers.headers import Unreadable
from anc_lightning.data.scans import refuse_unreadable
from anc_lightning.inference.ensemble import Ensemble
from anc_lightning.inference.exports import INDEX, read_export
from anc_lightning.inference.inputs import Reading, find_inputs
from anc_lightning.inference.marks import seen_marks
from anc_lightning.inference.prediction import Drawing, predict_stream
from anc_lightning.inference.saved import SavedModel
from anc_lightning.inference.streaming import Stream
from anc_lightning.inference.studies import Wanted, read_study_model
from anc_lightning.study.store import Study

AnyPath = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Outcome:
    slices: pd.DataFrame  # with the working columns too
    left_out: pd.DataFrame
    unreadable: list[Unreadable]
    notes: list[str]
    has_masks: bool
    files: list[Path]  # the scans and masks that were read


class Model(Ensemble):
    def predict(self, *paths: AnyPath, **reading: Any) -> pd.DataFrame:
        """A row for each slice of these files, folders, zips or tables, as in predictions.csv.

        The keywords are the fields of `Reading`, such as `slices="all"`.
        """
        reading |= {key: user_path(reading[key]) for key in ("table", "masks") if reading.get(key)}
        outcome = self.apply([user_path(Path(path)) for path in paths], Reading(**reading))
        refuse_unreadable(outcome.unreadable)
        return self.public_columns(outcome.slices)

    def public_columns(self, slices: pd.DataFrame) -> pd.DataFrame:
        first = ["path", "frame", "scan", "patient", "label", "predicted"]
        return slices.filter([*first, *self.probability_columns, "seen", "unlike", "heatmap"])

    def apply(
        self,
        paths: Sequence[Path],
        reading: Reading,
        drawing: Drawing | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Outcome:
        """`progress` is told how many more slices are done, and how many there are at most."""
        with tempfile.TemporaryDirectory() as unpacked:
            sources = find_inputs(paths, self.description, reading, Path(unpacked))
            total = len(stream := Stream(sources, self.description, reading))
            slices = predict_stream(self, stream, drawing, lambda done: progress(done, total))
        unreadable = [error for source in sources for error in source.selection.unreadable]
        if slices.empty:
            refuse_unreadable(unreadable)
        best = slices[self.probability_columns].to_numpy().argmax(1)
        slices["predicted"] = np.array(self.classes, object)[best]
        slices["seen"] = seen_marks(slices, self.saved, not reading.other_patients)
        left_out = [
            ((source.shown / choice.path).as_posix(), choice.description, choice.reason)
            for source in sources
            for choice in source.selection.left_out
        ]
        table = pd.DataFrame(left_out, columns=["path", "description", "reason"])
        notes = [*self.saved.notes, *(note for s in sources for note in s.selection.notes)]
        has_masks = any(source.selection.masks for source in sources) and self.has_heatmaps
        files = [file.path for s in sources for scan in s.selection.scans for file in scan.files]
        files += [mask for source in sources for mask in source.selection.masks.values()]
        return Outcome(slices, table, unreadable, list(dict.fromkeys(notes)), has_masks, files)


def read_model(path: Path, wanted: Wanted) -> SavedModel:
    if Study.exists(path):
        return read_study_model(Study(path), wanted)
    if not (path / INDEX).is_file():
        raise UserError(
            f"{path} is neither a study nor an exported model: it has no study.json or {INDEX}. "
            "Give the folder that train or export wrote."
        )
    saved = read_export(path, wanted.fold)
    if wanted.method not in (None, saved.description.method):
        raise UserError(f"{path} holds only {saved.description.method}. Leave out --method.")
    return saved


def load_model(
    path: AnyPath,
    *,
    method: str | None = None,
    dataset: str | None = None,
    split: str | None = None,
    run: int | None = None,
    fold: int | None = None,
    trust: bool = False,
    edited: bool = False,
    device: str = "auto",
) -> Model:
    """An exported model, or the mean of a method's folds in a study."""
    wanted = Wanted(method, dataset, split, run, fold)
    return Model(read_model(user_path(Path(path)), wanted), trust, device, edited=edited)
