"""Lay summaries out as the paper's Tables 5 to 7."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from anc_lightning.evaluation.scores import INDICATORS
from anc_lightning.reporting.phrases import caveats, dataset_name, split_name, training
from anc_lightning.reporting.summary import Summary

_HEADINGS = ["Sens.", "Spec.", "Prec.", "Acc.", "F1", "MCC", "FMI", "AUC"]


@dataclass(frozen=True)
class Table:
    number: int
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str


def make_tables(summaries: Sequence[Summary], ablation_runs: bool = True) -> list[Table]:
    """Table 5 has the runs on the first dataset, 6 those on any other, and 7 the ablations."""
    scored = [summary for summary in summaries if len(summary.runs)]
    tables = [
        _runs_table(summary, 5 if summary.results.on_first_dataset else 6)
        for summary in scored
        if ablation_runs or not summary.results.method["ablation"]
    ]
    for _, on_split in groupby(scored, lambda summary: summary.results.split_id):
        tables += _ablation_table(list(on_split))
    return sorted(tables, key=lambda table: table.number)


def _runs_table(summary: Summary, number: int) -> Table:
    rows = [[str(run), *map(_number, scores)] for run, scores in summary.runs.iterrows()]
    rows.append(["Mean ± SD", *_means(summary)])
    rows.append(["95% interval", *(_interval(summary, name) for name in INDICATORS)])
    title = f"{summary.names['method']} on {_data(summary)}"
    return Table(number, title, ["Run", *_HEADINGS], rows, _caption([summary]))


def _ablation_table(summaries: list[Summary]) -> Iterator[Table]:
    """Each ablation follows its parent."""
    parents = dict.fromkeys(
        s.results.method["parent"] for s in summaries if s.results.method["ablation"]
    )
    shown = [
        summary
        for parent in parents
        for summary in sorted(summaries, key=lambda s: s.results.method_id != parent)
        if summary.results.method["parent"] == parent
    ]
    if shown:
        rows = [
            [s.names["method"], str(len(s.runs)), *_means(s), _interval(s, "mcc")] for s in shown
        ]
        header = ["Method", "Runs", *_HEADINGS, "MCC, 95% interval"]
        yield Table(7, f"Ablation on {_data(shown[0])}", header, rows, _caption(shown))


def _number(value: float, digits: int = 2) -> str:
    return "undefined" if np.isnan(value) else f"{value:z.{digits}f}"


def _means(summary: Summary) -> list[str]:
    return [
        _number(mean) if np.isnan(sd) else f"{_number(mean)} ± {_number(sd)}"
        for mean, sd in summary.overall[["mean", "sd"]].to_numpy()
    ]


def _interval(summary: Summary, indicator: str) -> str:
    low, high = summary.overall[["low", "high"]].loc[[indicator]].to_numpy()[0]
    return "undefined" if np.isnan(low) else f"{_number(low, 1)} to {_number(high, 1)}"


def _data(summary: Summary) -> str:
    dataset, split = summary.results.dataset, summary.results.split
    return f"{dataset_name(dataset)}, {split_name(dataset, split)}"


def _caption(summaries: Sequence[Summary]) -> str:
    results = summaries[0].results
    positive = results.dataset["positive"]
    trained = dict.fromkeys(training(summary.results.method) for summary in summaries)
    sentences = [
        f"In percent, per slice, after {' or '.join(trained)}.",
        f"Positive class: {positive}." if positive else "Macro averages over the classes.",
        f"Intervals resample {'patients' if results.dataset['patients'] else 'images'}.",
    ]
    if any(len(summary.runs) == 1 for summary in summaries):
        sentences.append("One run has no SD.")
    return " ".join(sentences + caveats(results.dataset, results.split))
