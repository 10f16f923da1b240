"""What `predict` writes and says: probabilities and, given labels or masks, how good they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.evaluation.scores import MAIN, Predictions
from anc_lightning.inference.marks import (
    PATIENT,
    SLICE,
    VALIDATION,
    unchecked_copies,
    unchecked_patients,
)
from anc_lightning.inference.model import Model, Outcome
from anc_lightning.reporting.explanations import explanation_table, summarise
from anc_lightning.reporting.formats import filled, to_csv, to_text
from anc_lightning.reporting.phrases import counted
from anc_lightning.reporting.summary import Scores
from anc_lightning.reporting.table import HEADINGS, Table, interval_cell
from anc_lightning.study.explanations import COLUMNS

_ENOUGH = 10  # patients of a class


@dataclass(frozen=True, eq=False)
class External:
    model: Model
    outcome: Outcome

    @property
    def slices(self) -> pd.DataFrame:
        return self.outcome.slices

    @cached_property
    def _units(self) -> pd.Series:
        """A slice's patient or, for want of one, its scan."""
        return self.slices.patient.mask(self.slices.patient == "", "\0" + self.slices.scan)

    @cached_property
    def patients(self) -> pd.DataFrame:
        """The mean of each patient's slices. One with several labels gets none."""
        units = self.slices.groupby(self._units, sort=False)
        table = units[["patient", "scan", "label"]].first()
        table = table.mask(units[["patient", "scan", "label"]].nunique() > 1, "")
        means = units[self.model.probability_columns].mean()
        return table.assign(
            slices=units.size(),
            predicted=np.array(self.model.classes, object)[means.to_numpy().argmax(1)],
            **means,
            seen=units.seen.max(),  # a mark sorts after none
            unlike=(self.slices.unlike != "").groupby(self._units).sum(),
        )

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """By slice and, where that differs, by patient. Nothing that is marked counts."""
        units = {"slice": (self.slices, self._units)}
        if len(self.patients) < len(self.slices):
            units["patient or scan"] = (self.patients, self.patients.index.to_series())
        scores = {}
        for unit, (rows, groups) in units.items():
            if len(rows := _counted(rows)):
                predictions = Predictions(
                    pd.Index(self.model.classes).get_indexer(rows.label).astype(np.int64),
                    rows[self.model.probability_columns].to_numpy(),
                    self.model.description.positive_index,
                )
                own = Scores.of({0: predictions}, _numbered(groups[rows.index]))
                if self._fewest == 1:  # then nothing shows how that class varies
                    own = replace(own, overall=own.overall.assign(low=np.nan, high=np.nan))
                scores[unit] = own
        return scores

    @cached_property
    def _fewest(self) -> int:
        """The patients or scans of the smallest class that is scored."""
        rows = _counted(self.slices)
        return int(self._units[rows.index].groupby(rows.label).nunique().min())

    @cached_property
    def explanations(self) -> Table | None:
        if COLUMNS[0] not in self.slices:
            return None
        rows = self.slices.dropna(subset=COLUMNS)
        if (rows := rows[rows.is_held_out | (rows.seen == "")]).empty:
            return None
        method = self.model.description.method
        table = summarise(
            [rows], _numbered(self._units[rows.index]), str(self.model.networks.gradcam)
        )
        table.insert(0, "method", method)
        whose = " that the explaining networks were not trained on"
        return explanation_table({method: table}, "", self._resampled, whose)

    @property
    def _resampled(self) -> str:
        kinds = {"patients": self.slices.patient != "", "scans or files": self.slices.patient == ""}
        return ", ".join(kind for kind, rows in kinds.items() if rows.any())

    def files(self) -> dict[str, str]:
        tables = {"predictions": self.model.public_columns(self.slices)}
        tables["patient-predictions"] = self.patients
        for unit, scores in self.scores.items():
            overall = scores.overall.drop(columns="sd").rename_axis("indicator").reset_index()
            count = len(scores.predictions[0].labels)
            tables["summary" if unit == "slice" else "patient-summary"] = overall.assign(n=count)
        if self.explanations:
            tables["explanations"] = self.explanations.values
        if len(self.outcome.left_out):
            tables["left-out"] = self.outcome.left_out
        files = {f"{stem}.csv": to_csv(table) for stem, table in tables.items()}
        return files | {"summary.txt": self.text() + "\n"}

    def text(self) -> str:
        members = counted(len(self.model.saved.members), "member")
        counts = self.slices.predicted.value_counts()
        predicted = ", ".join(f"{counts.get(name, 0)} {name}" for name in self.model.classes)
        lines = [
            f"{self.model.description.method} ({members}) on {counted(len(self.slices), 'slice')}: "
            f"{predicted}. For research use only.",
            *(f"Note: {note}" for note in self.outcome.notes),
            *(f"Warning: {warning}" for warning in self._warnings()),
        ]
        tables = filter(None, [self._indicators(), self.explanations])
        return "\n".join([*map(filled, lines), *map(to_text, tables)])

    def _warnings(self) -> Iterator[str]:
        slices, seen = self.slices, self.slices.seen.value_counts()
        yield from self.model.description.cautions
        for reason, count in slices.unlike[slices.unlike != ""].value_counts().items():
            yield f"{count} of {len(slices)} slices: {reason}. Do not rely on their probabilities."
        if count := seen.get(SLICE):
            yield (
                f"The model was trained on {count} of these slices, or on what they are copies "
                "of. No indicator counts them."
            )
        if unchecked := unchecked_copies(self.model.saved):
            yield unchecked
        if count := seen.get(PATIENT):
            yield (
                f"It was trained on other slices of the patients of {count}. No indicator counts "
                "them. If the same ids are other people here, add --other-patients."
            )
        if count := seen.get(VALIDATION):
            yield f"{count} slices were its validation set. No indicator counts them."
        if count := (slices.label.groupby(self._units).nunique() > 1).sum():
            yield (
                f"{count} patient ids have several labels. Each is averaged as one person, and "
                "left out of the indicators per patient. If they are different people, rename them."
            )
        if self.outcome.has_masks and not self.explanations:
            yield "No heatmap was scored: the masks are empty, or their slices marked as seen."
        if self.scores:
            if unchecked := unchecked_patients(slices, self.model.saved):
                yield unchecked
            if len(set(self.scores["slice"].predictions[0].labels)) < len(self.model.classes):
                yield "Some class has no slices here, so most indicators say little."
            elif self._fewest < _ENOUGH:
                yield (
                    f"A class has only {self._fewest} of the {self._resampled}: too few to say "
                    "much."
                )
        elif (slices.label != "").any():
            yield "Every labelled slice is marked as seen, so there are no indicators."

    def _indicators(self) -> Table | None:
        if not self.scores:
            return None
        header = [f"Per {unit} ({len(s.predictions[0].labels)})" for unit, s in self.scores.items()]
        rows = [[HEADINGS[n], *(interval_cell(s, n) for s in self.scores.values())] for n in MAIN]
        positive = self.model.description.positive
        caption = (
            f"In percent, with 95% intervals that allow for the luck of {self._resampled}. "
            f"{f'Positive class: {positive}' if positive else 'Macro averages over the classes'}."
        )
        return Table("summary", "V", "Validation", ["", *header], rows, caption, pd.DataFrame())


def _counted(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows.label != "") & (rows.seen == "")]


def _numbered(units: pd.Series) -> NDArray[np.int64]:
    return pd.factorize(units, sort=True)[0]
