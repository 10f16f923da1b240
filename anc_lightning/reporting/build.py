"""Write STUDY/report from the stored fits."""

import hashlib
from pathlib import Path
from typing import Any

from filelock import FileLock

from anc_lightning import __version__
from anc_lightning.base.outputs import REPORT, Output
from anc_lightning.reporting.csv_files import csv_files
from anc_lightning.reporting.formats import markdown_text, to_csv, to_markdown
from anc_lightning.reporting.latex import to_document, to_latex
from anc_lightning.reporting.report import Report
from anc_lightning.reporting.section import read_sections
from anc_lightning.reporting.table import by_stem, stacked_values
from anc_lightning.study.store import Study


def build_report(
    folder: Path,
    against: str | None = None,
    share: bool = False,
    page: bool = True,
    keep_unchanged: bool = False,
) -> Report:
    """Rewrite the report's files, which cover everything in the study.

    `keep_unchanged` saves drawing the figures again where the tables are as they were.
    """
    Study(folder)  # refuses any other folder before a lock file lands in it
    # Of two sweeps that end together, the later must see the other's fits.
    with FileLock(folder / ".locks" / "report"):
        study = Study(folder)
        report = Report(study, read_sections(study, against), share)
        files = {name: text.encode() for name, text in _text_files(report).items()}
        stamp = hashlib.sha256(b"".join([f"{__version__}{page}".encode(), *files.values()]))
        output = Output(report.folder, REPORT)
        output.check()
        output.remove_leftovers()  # which may show slices
        before = output.manifest()
        is_whole = all((report.folder / name).exists() for name in before["files"])
        if not (keep_unchanged and is_whole and before["stamp"] == stamp.hexdigest()):
            if page:
                from anc_lightning.reporting.page import page_files  # Matplotlib is slow to import

                files |= page_files(report)
            output.write(files, stamp.hexdigest())
    return report


def read_manifest(folder: Path) -> dict[str, Any]:
    """The names of the files that the last report wrote, and a digest of its tables."""
    return Output(folder, REPORT).manifest()


def _text_files(report: Report) -> dict[str, str]:
    tables = [*report.measured_tables, report.paper]
    files = csv_files(report)
    for stem, own in by_stem(tables).items():
        files[f"{stem}.md"] = "\n".join(map(to_markdown, own))
        files[f"{stem}.csv"] = to_csv(stacked_values(own))
        files[f"{stem}.tex"] = to_latex(own)
    warnings = [
        markdown_text(f"Warning on {section.name}: {sentence}") + "\n"
        for section in report.sections
        for sentence in report.warnings(section)
    ]
    return files | {
        "tables.md": "\n".join([*map(to_markdown, tables), *warnings]),
        "tables.tex": to_document(tables),
        "methods.txt": "\n".join(map(str, report.methods)),
    }
