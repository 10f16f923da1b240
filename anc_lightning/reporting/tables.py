"""Lay a section out as the paper's Tables 5 to 8, and the tables that go with them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from anc_lightning.evaluation.scores import FURTHER, MAIN
from anc_lightning.reporting import findings
from anc_lightning.reporting.comparison import Comparison, verdict
from anc_lightning.reporting.phrases import (
    caveats,
    is_control,
    is_network,
    is_tuned,
    method_name,
    number,
    p_value,
    signed,
    span,
    training,
)
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.summary import Summary
from anc_lightning.reporting.table import (
    HEADINGS,
    HEADLINE,
    Table,
    interval_cell,
    mean_cell,
    score_values,
)


def section_tables(section: Section, on_first_dataset: bool) -> Iterator[Table]:
    yield _runs_table(section, 5 if on_first_dataset else 6)
    for comparison in (section.table7, section.table8):
        if comparison.rows:
            yield from _ComparisonTables(section, comparison)


def _runs_table(section: Section, table: int) -> Table:
    summary = section.reference
    scores, runs = summary.slices, summary.slices.runs[list(MAIN)]
    rows = [[str(run), *map(number, values)] for run, values in runs.iterrows()]
    rows.append(["Mean ± SD", *(mean_cell(scores, name) for name in MAIN)])
    rows.append(["95% interval", *(span(*scores.interval(name)) for name in MAIN)])
    values = pd.concat([runs, scores.overall.T[list(MAIN)]]).rename_axis("run").reset_index()
    return Table(
        f"table{table}",
        str(table),
        f"{method_name(summary.method)} on {section.name}",
        ["Run", *(HEADINGS[name] for name in MAIN)],
        rows,
        f"{_caption(section, [summary])} Intervals allow for the luck of {section.luck}.",
        pd.DataFrame(summary.names, values.index).join(values),
        rule_above=len(runs),
        warnings=(*section.history, *caveats(section.dataset, section.split)),
    )


class _ComparisonTables:
    """Table 7 or 8, then its tests (a), its further indicators (b) and its patients (c)."""

    def __init__(self, section: Section, comparison: Comparison) -> None:
        self.section, self.comparison, self.rows = section, comparison, comparison.rows
        self.is_ablation = comparison.table == 7
        reference = method_name(section.reference.method)
        self.reference = "its parent" if self.is_ablation else reference

    def __iter__(self) -> Iterator[Table]:
        yield self._main()
        if self.comparison.against:
            yield self._tests()
        yield self._further()
        if all(own.patients for own in self.rows):
            yield self._patients()

    def _table(
        self,
        kind: str,
        title: str,
        header: list[str],
        cells: list[list[str]],
        caption: str,
        values: list[dict[str, object]],
        warnings: Sequence[str] = (),
    ) -> Table:
        letter = {"": "", "-tests": "a", "-further": "b", "-patients": "c"}[kind]
        controls = [row for row, own in enumerate(self.rows) if is_control(own.method) and row]
        return Table(
            f"table{self.comparison.table}{kind}",
            f"{self.comparison.table}{letter}",
            f"{title} on {self.section.name}",
            ["Method", *header],
            [[method_name(s.method), *own] for s, own in zip(self.rows, cells, strict=True)],
            caption,
            pd.DataFrame(
                {**s.names, "name": method_name(s.method), **own}
                for s, own in zip(self.rows, values, strict=True)
            ),
            rule_above=controls[0] if controls and not self.is_ablation else None,
            warnings=tuple(warnings),
        )

    def _main(self) -> Table:
        section = self.section
        caption = [_caption(section, self.rows)]
        warnings = [*section.history, *caveats(section.dataset, section.split)]
        if self.is_ablation:
            caption += findings.ablation_verdicts(section)
        else:
            warnings = findings.table8_warnings(section) + warnings
            if any(is_tuned(own.method) for own in self.rows):
                caption.append("A tuned row takes each fold's setting from its validation slices.")
                caption.append(
                    "Quote it, not the best setting's row, which is chosen on test folds."
                )
            if section.controls:
                caption.append("The controls, at the foot, ought to score at chance.")
        return self._table(
            "",
            "Ablation" if self.is_ablation else "Methods by MCC",
            ["Runs", *(HEADINGS[name] for name in MAIN)],
            [[str(len(s.slices.runs)), *(mean_cell(s.slices, n) for n in MAIN)] for s in self.rows],
            " ".join(caption),
            [{"runs": len(own.slices.runs), **score_values(own.slices, MAIN)} for own in self.rows],
            warnings,
        )

    def _tests(self) -> Table:
        tests = self.comparison.slice_tests
        cells, values = [], []
        for own in self.rows:
            row, test = [interval_cell(own.slices, "mcc")], _test_of(tests, own)
            if test is None:
                is_orphan = own.method["ablation"] and self.is_ablation
                row += [*[""] * 5, "parent not run" if is_orphan else "reference"]
            else:
                row += [_difference(test), p_value(test.p), p_value(test.p_holm)]
                row += [_difference(test, "auc_"), p_value(test.auc_p_holm)]
                row.append("control" if is_control(own.method) else verdict(test))
            cells.append(row)
            values.append(
                score_values(own.slices, ["mcc"]) | ({} if test is None else test.to_dict())
            )
        caption = [
            "In percent. A paired t-test of the pooled scores, whose jackknife variance allows for "
            f"the luck of {self.section.luck}.",
            "Holm's correction covers the p-values of this table, without controls, and not the "
            "intervals. The verdict is on MCC unless it names AUC, at 5%. No detectable difference "
            "does not show that there is none: see how far its interval reaches.",
        ]
        if len({tuple(own.results.complete_runs) for own in self.rows}) > 1:
            caption.append("The rows' runs differ, and a pair is compared on those that it shares.")
        return self._table(
            "-tests",
            f"Each against {self.reference}",
            [
                *["MCC (95%)", "MCC difference (95%)", "p", "Holm p"],
                *["AUC difference (95%)", "Holm p", "Verdict"],
            ],
            cells,
            " ".join(caption),
            values,
            _not_tested(tests),
        )

    def _further(self) -> Table:
        return self._table(
            "-further",
            "Further indicators",
            [HEADINGS[name] for name in FURTHER],
            [[interval_cell(own.slices, name) for name in FURTHER] for own in self.rows],
            "In percent, per slice, with 95% intervals that allow for the luck of "
            f"{self.section.luck}. PR-AUC is the average precision. The Brier score "
            "is the probabilities' mean squared error, so lower is better.",
            [score_values(own.slices, FURTHER) for own in self.rows],
        )

    def _patients(self) -> Table:
        cells, values = [], []
        for own in self.rows:
            assert own.patients is not None
            test = _test_of(self.comparison.patient_tests, own)
            row = []
            for name in HEADLINE:
                row += [number(own.slices.mean(name), 1), interval_cell(own.patients, name)]
            adjusted = [] if test is None else [test.p_holm, test.auc_p_holm]
            if test is not None and test.not_tested:
                cells.append([*row, "not tested", "not tested"])
            else:
                cells.append(row + (list(map(p_value, adjusted)) or ["", ""]))
            values.append(
                score_values(own.slices, HEADLINE, "slice_")
                | score_values(own.patients, HEADLINE, "patient_")
                | dict(zip(["mcc_p_holm", "auc_p_holm"], adjusted, strict=False))
            )
        dataset, count = self.section.dataset, self.rows[0].patient_predictions.patient.nunique()
        units = [f"{HEADINGS[n]}, {unit}" for n in HEADLINE for unit in ("slice", "patient")]
        return self._table(
            "-patients",
            "Per slice and per patient",
            [*units, "Holm p, MCC", "Holm p, AUC"],
            cells,
            f"In percent, with 95% intervals, on {count} patients. A patient's probability is the "
            f"mean of their slices'. Left out of those figures: {dataset['mixed_patients']} "
            f"patients with more than one label, and {dataset['without_patient']} slices with no "
            f"patient. The p-values are of Table {self.comparison.table}a's test, per patient.",
            values,
            _not_tested(self.comparison.patient_tests),
        )


def _test_of(tests: pd.DataFrame, summary: Summary) -> pd.Series | None:
    label = summary.method["label"]
    return tests.loc[label] if label in tests.index else None


def _difference(test: pd.Series, prefix: str = "") -> str:
    return signed(*(test[prefix + key] for key in ("difference", "low", "high")))


def _not_tested(tests: pd.DataFrame) -> list[str]:
    reasons = dict.fromkeys(tests.get("not_tested", []))
    return [f"Not tested, since {reason}." for reason in reasons if reason]


def _caption(section: Section, summaries: Sequence[Summary]) -> str:
    positive = section.dataset["positive"]
    methods = [m for own in summaries for m in own.method.get("tuned_from", [own.method])]
    trained = dict.fromkeys(training(m) for m in methods if is_network(m))
    after = f"; networks after {' or '.join(trained)}" if trained else ""
    sentences = [
        f"In percent, per slice{after}.",
        f"Positive class: {positive}." if positive else "Macro averages over the classes.",
    ]
    counts = {len(own.slices.runs) for own in summaries}
    sentences += ["Mean ± SD over runs."] if max(counts) > 1 else []
    return " ".join(sentences + (["One run has no SD."] if 1 in counts else []))
