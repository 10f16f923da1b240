"""Show a report's main tables and its answer in the terminal."""

from collections.abc import Collection

from anc_lightning.reporting import findings
from anc_lightning.reporting.formats import filled, to_text
from anc_lightning.reporting.report import Report


def print_report(report: Report, splits: Collection[str] | None = None) -> None:
    for section in report.sections:
        if splits is None or section.split_id in splits:
            is_compared = len(section.table8.rows) > 1 if section.scored else False
            shown = {"5", "6", "7", "E", "L", "S", *(["8", "8a"] if is_compared else [])}
            for table in report.tables[section]:
                if table.number in shown:
                    print(to_text(table))
            answer = findings.answer(section) if section.scored else []
            warnings = [f"Warning: {sentence}" for sentence in report.warnings(section)]
            print("", *map(filled, [*answer, *warnings]), sep="\n")
    page = report.folder / "index.html"
    print(f"\nReport: {page if page.exists() else report.folder}")
