"""Draw a report's figures, and put everything on one page that needs no other file."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import pandas as pd

from anc_lightning.base.files import slug
from anc_lightning.reporting import findings
from anc_lightning.reporting.figures.canvas import Drawing, print_style, render
from anc_lightning.reporting.figures.diagnostics import draw_diagnostics
from anc_lightning.reporting.figures.results import draw_results
from anc_lightning.reporting.figures.slices import draw_data, draw_heatmaps, draw_misclassified
from anc_lightning.reporting.html import render_page
from anc_lightning.reporting.report import Report
from anc_lightning.reporting.section import Section

_WORST = 12


@dataclass(frozen=True)
class Picture:
    stem: str
    title: str
    caption: str
    png: bytes


def page_files(report: Report) -> dict[str, bytes]:
    """index.html, and each figure as PNG and PDF."""
    files: dict[str, bytes] = {}
    pictures = []
    worst = {section: slices.head(_WORST) for section, slices in report.misclassified.items()}
    with print_style():
        for drawing, suffix in _drawings(report, worst):
            stem, rendered = drawing.stem + suffix, render(drawing.figure)
            files |= {f"{stem}.{kind}": content for kind, content in rendered.items()}
            pictures.append(Picture(stem, drawing.title, drawing.caption, rendered["png"]))
    page = render_page(
        "report.html",
        report=report,
        findings=findings,
        figures=sorted((p for p in pictures if p.stem.startswith("fig")), key=lambda p: p.stem[:5]),
        diagnostics=[picture for picture in pictures if not picture.stem.startswith("fig")],
        worst=worst,
    )
    return files | {"index.html": page.encode()}


def _drawings(report: Report, worst: dict[Section, pd.DataFrame]) -> Iterator[tuple[Drawing, str]]:
    """Each figure, and what tells its file from the same figure's on other data."""
    study, sections, shown = report.study, report.scored, set()
    if sections:
        yield from ((drawing, "") for drawing in draw_results(sections))
    for number, section in enumerate(sections, 1):
        drawings = [draw_diagnostics(study, section)]
        if not report.share:
            drawings.append(draw_heatmaps(study, section))
            if len(worst[section]):
                drawings.append(iter([draw_misclassified(study, section, worst[section])]))
            if section.split["dataset"] not in shown:
                shown.add(section.split["dataset"])
                drawings.append(draw_data(study, section))
        name = slug(f"{section.dataset['label']}-{section.split['label']}")
        suffix = f"-{number}-{name}" if number > 1 else ""  # a paper may link to the first's
        yield from ((drawing, suffix) for drawing in chain(*drawings))
