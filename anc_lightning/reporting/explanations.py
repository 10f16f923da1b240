"""The table that scores heatmaps against lesion masks, beside a random map and a centred blob."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.evaluation.localisation import EXPLAINERS, MEASURES
from anc_lightning.evaluation.scores import bootstrap_means, interval
from anc_lightning.reporting.phrases import is_tuned, method_name, number, resampled, span
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.table import Table
from anc_lightning.study.explanations import COLUMNS, read_explanations
from anc_lightning.study.store import Study

_CONTROLS = {"random": "Random map", "centre": "Centred blob"}


def summarise(scores: pd.DataFrame, groups: NDArray[np.int64], method: str) -> pd.DataFrame:
    """A row for each explainer, as fractions. `scores` has a row for each slice."""
    values, shape = scores[COLUMNS].to_numpy(), (len(EXPLAINERS), len(MEASURES))
    table = pd.DataFrame(values.mean(0).reshape(shape), columns=MEASURES)
    ends = np.reshape([interval(own) for own in bootstrap_means(values, groups).T], (shape[0], -1))
    table[[f"{name}_{end}" for name in MEASURES for end in ("low", "high")]] = ends
    table.insert(0, "explainer", EXPLAINERS)
    return table.assign(slices=len(scores), heatmap=[method, *_CONTROLS.values()])


def explanation_table(
    methods: dict[str, pd.DataFrame], title: str, resampled: str, whose: str
) -> Table:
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
        f"resample {resampled}. Pointing: how often the peak lies in a lesion. IoU: of the lesions "
        "and the region over half of the peak.",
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
        results, runs = own.results, own.results.complete_runs
        fits = (study.fit_folder(key) for key in results.records if key.run in runs)
        if is_tuned(own.method) or (scores := read_explanations(fits)) is None:
            continue
        per_slice = scores[COLUMNS].groupby("slice").mean()  # over the runs
        groups = results.catalogue.group.to_numpy()[per_slice.index]
        table = summarise(per_slice, groups, " or ".join(scores.method.unique()))
        methods[method_name(own.method)] = pd.DataFrame(own.names, table.index).join(table)
    if methods:
        whose = ", each explained by the fold that held it out"
        yield explanation_table(methods, f": {section.name}", resampled(section.dataset), whose)
