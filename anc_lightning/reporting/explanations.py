"""The table that scores heatmaps against lesion masks, beside a random map and a centred blob."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from anc_lightning.evaluation.confusion import Values
from anc_lightning.evaluation.localisation import EXPLAINERS, MEASURES
from anc_lightning.evaluation.uncertainty import Basis, Numbers, jackknife
from anc_lightning.reporting.phrases import is_tuned, method_name, number, span
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.table import Table
from anc_lightning.study.explanations import COLUMNS, read_explanations
from anc_lightning.study.results import Results
from anc_lightning.study.store import Study

_CONTROLS = {"random": "Random map", "centre": "Centred blob"}


def summarise(
    runs: Sequence[pd.DataFrame], groups: Numbers, method: str, folds: Sequence[Numbers] = ()
) -> pd.DataFrame:
    """A row for each explainer, as fractions. Each run has the same slices, a row for each."""

    def means(values: Values, weights: Values) -> dict[str, Values]:
        return dict(zip(COLUMNS, values.T @ weights.T / weights.sum(1), strict=True))

    scorers = [partial(means, run[COLUMNS].to_numpy()) for run in runs]
    patients = len(np.unique(groups))
    bases = dict.fromkeys(COLUMNS, Basis(patients, patients))
    found, count = jackknife(scorers, groups, folds, bases).values(), len(EXPLAINERS)
    table = pd.DataFrame(np.reshape([own.mean for own in found], (count, -1)), columns=MEASURES)
    ends = np.reshape([own.interval() for own in found], (count, -1))
    table[[f"{name}_{end}" for name in MEASURES for end in ("low", "high")]] = ends
    table.insert(0, "explainer", EXPLAINERS)
    return table.assign(slices=len(groups), heatmap=[method, *_CONTROLS.values()])


def explanation_table(methods: dict[str, pd.DataFrame], title: str, luck: str, whose: str) -> Table:
    """`methods` have `summarise`'s rows by name. They share their slices, and so their controls."""
    shown = [(f"{name}: {own.heatmap[0]}", own.iloc[0]) for name, own in methods.items()]
    first = next(iter(methods.values()))
    shown += [(row.heatmap, row) for _, row in first.iloc[1:].iterrows()]
    return Table(
        "explanations",
        "E",
        f"Heatmaps against lesion masks{title}",
        ["Heatmap", "Pointing", "Heat inside", "IoU"],
        [[name, *_cells(row, MEASURES)] for name, row in shown],
        f"In percent, on {first.slices[0]} slices with lesions{whose}, with 95% intervals that "
        f"allow for the luck of {luck}. Pointing: how often the peak lies in a lesion. "
        "IoU: of the lesions and the region over half of the peak.",
        pd.concat(methods.values()),
        rule_above=len(methods),
    )


def _cells(row: pd.Series, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        mean, low, high = (100 * row[name + end] for end in ("", "_low", "_high"))
        yield f"{number(mean, 1)} ({span(low, high)})"


def explanations(study: Study, section: Section) -> Iterator[Table]:
    methods = {}
    for own in section.scored:
        if is_tuned(own.method) or (scores := _read_scores(study, own.results)) is None:
            continue
        runs = [rows.sort_index() for _, rows in scores.groupby("run")]
        groups = own.results.catalogue.group.to_numpy()[runs[0].index]
        folds = [rows.fold.to_numpy() for rows in runs]
        table = summarise(runs, groups, " or ".join(scores.method.unique()), folds)
        methods[method_name(own.method)] = pd.DataFrame(own.names, table.index).join(table)
    if methods:
        whose = ", each explained by the fold that held it out"
        yield explanation_table(methods, f": {section.name}", section.luck, whose)


def _read_scores(study: Study, results: Results) -> pd.DataFrame | None:
    """Of the slices that every scored run has: masks may have been added between two runs."""
    tables = [
        scores.assign(run=key.run, fold=key.fold)
        for key in results.records
        if key.run in results.complete_runs
        and (scores := read_explanations(study.fit_folder(key))) is not None
    ]
    if not tables:
        return None
    scores = pd.concat(tables)
    shared = scores[scores.groupby("slice").run.transform("size") == scores.run.nunique()]
    return shared if len(shared) else None
