"""The CSV files that hold every prediction, indicator and test of a study."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from anc_lightning.data.folds import kept_together
from anc_lightning.reporting.formats import to_csv
from anc_lightning.reporting.phrases import is_tuned
from anc_lightning.reporting.report import Report
from anc_lightning.reporting.summary import Summary

_WHOSE = ["dataset", "origin", "groups", "split", "method"]
_INTERVAL = ["indicator", "mean", "sd", "low", "high"]
_FIGURES = ["difference", "low", "high", "p", "p_holm"]
_TEST = ["against", "table", "test", *_FIGURES, *(f"auc_{name}" for name in _FIGURES), "not_tested"]


def csv_files(report: Report) -> dict[str, str]:
    sections, share = report.sections, report.share
    everyone = [own for section in sections for own in section.summaries]
    scored = [own for section in sections for own in section.scored]
    comparisons = [c for s in sections if s.scored for c in (s.table8, s.table7) if c.against]
    predictions = _stacked(map(_slice_predictions, everyone), [])
    tables = {
        "predictions": predictions.drop(columns=["path", "patient"] if share else []),
        "runs": _stacked((_named(s, s.slices.runs, "run") for s in scored), ["run"]),
        "summary": _stacked((_named(s, s.slices.overall, "indicator") for s in scored), _INTERVAL),
        "comparisons": _stacked((c.slice_tests for c in comparisons), _TEST),
    }
    if by_patient := {own: own.patients for own in scored if own.patients}:
        overall = (_named(own, scores.overall, "indicator") for own, scores in by_patient.items())
        tables["patient-summary"] = _stacked(overall, _INTERVAL)
        tables["patient-comparisons"] = _stacked((c.patient_tests for c in comparisons), _TEST)
        if not share:
            rows = (
                _with_classes(s, s.patient_predictions.drop(columns="fold")) for s in by_patient
            )
            tables["patient-predictions"] = _stacked(rows, [])
    if by_site := [(own, *pair) for own in scored for pair in own.sites.items()]:
        overall = (
            _named(own, s.overall, "indicator").assign(site=site) for own, site, s in by_site
        )
        tables["site-summary"] = _stacked(overall, ["site", *_INTERVAL])
    if wrong := [own.assign(**s.reference.names) for s, own in report.misclassified.items()]:
        tables["misclassified"] = _stacked(wrong, ["slice"]).drop(columns="method")
    if tuned := [own for own in scored if is_tuned(own.method)]:
        chosen = (own.pooled.groupby(["run", "fold"]).setting.first() for own in tuned)
        rows = (_named(s, c.reset_index("fold"), "run") for s, c in zip(tuned, chosen, strict=True))
        tables["tuning"] = _stacked(rows, [])
    return {f"{name}.csv": to_csv(table) for name, table in tables.items()}


def _stacked(tables: Iterable[pd.DataFrame], first: list[str]) -> pd.DataFrame:
    """One table, which has its first columns even if it has no rows."""
    stacked = pd.concat([table for table in tables if len(table)] or [pd.DataFrame()])
    return stacked.reindex(columns=list(dict.fromkeys([*_WHOSE, *first, *stacked])))


def _named(summary: Summary, table: pd.DataFrame, index: str) -> pd.DataFrame:
    return table.rename_axis(index).reset_index().assign(**summary.names)


def _slice_predictions(summary: Summary) -> pd.DataFrame:
    results = summary.results
    catalogue = results.catalogue.assign(
        group=kept_together(results.catalogue, results.split["kind"])
    )
    rows = results.predictions[["run", "fold", "slice", *results.probability_columns]].join(
        catalogue[["path", "frame", "patient", "site", "group", "label"]], on="slice"
    )
    return _with_classes(summary, rows).sort_values(["run", "fold", "path", "frame"])


def _with_classes(summary: Summary, rows: pd.DataFrame) -> pd.DataFrame:
    """Name the predicted class, and each column of probabilities by its class."""
    classes, columns = summary.results.dataset["classes"], summary.results.probability_columns
    predicted = np.array(classes, object)[rows[columns].to_numpy().argmax(1)]
    probabilities = rows[columns].set_axis([f"p_{name}" for name in classes], axis=1)
    return (
        rows.drop(columns=columns).assign(**summary.names, predicted=predicted).join(probabilities)
    )
