"""What a report says, before any of it is written or drawn."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import pandas as pd

from anc_lightning.reporting import findings
from anc_lightning.reporting.breakdowns import leakage, side_by_side, site_table
from anc_lightning.reporting.explanations import explanations
from anc_lightning.reporting.methods_text import MethodsText, methods_text
from anc_lightning.reporting.misclassified import misclassified
from anc_lightning.reporting.paper import papers_table
from anc_lightning.reporting.phrases import method_name
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.summary import Summary
from anc_lightning.reporting.table import Table
from anc_lightning.reporting.tables import section_tables
from anc_lightning.study.store import Study


@dataclass(frozen=True, eq=False)
class Report:
    study: Study
    sections: list[Section]
    share: bool

    @property
    def folder(self) -> Path:
        return self.study.folder / "report"

    @property
    def scored(self) -> list[Section]:
        return [section for section in self.sections if section.scored]

    @cached_property
    def tables(self) -> dict[Section, list[Table]]:
        first = next((section.split["dataset"] for section in self.scored), None)
        return {section: [] for section in self.sections} | {
            section: [
                *section_tables(section, section.split["dataset"] == first),
                *site_table(section),
                *leakage(section, self.sections),
                *explanations(self.study, section),
            ]
            for section in self.scored
        }

    def warnings(self, section: Section) -> list[str]:
        leaks = (table.warnings for table in self.tables[section] if table.stem == "leakage")
        return [*findings.warnings(section), *chain(*leaks)]

    @cached_property
    def measured_tables(self) -> list[Table]:
        """In the order of their numbers."""
        tables = [table for own in self.tables.values() for table in own]
        return sorted([*tables, *side_by_side(self.sections)], key=lambda table: table.number)

    @cached_property
    def misclassified(self) -> dict[Section, pd.DataFrame]:
        """They name files and patients, so a shared report has none."""
        return {} if self.share else {section: misclassified(section) for section in self.scored}

    @cached_property
    def paper(self) -> Table:
        return papers_table()

    @cached_property
    def methods(self) -> list[MethodsText]:
        return [methods_text(section, self.study.sweeps, self.share) for section in self.scored]

    @property
    def labels(self) -> dict[str, str]:
        scored = (own.method for section in self.sections for own in section.scored)
        return {method_name(method): method["label"] for method in scored}

    def summary(self, split: str, method: str) -> Summary:
        section = next(section for section in self.sections if section.split_id == split)
        return next(own for own in section.summaries if own.results.method_id == method)
