"""Figs. 12 to 14, with a panel for each dataset and split."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from sklearn.metrics import roc_curve

from anc_lightning.evaluation.confusion import Values
from anc_lightning.reporting.figures.canvas import (
    BLUE,
    GREY,
    LINES,
    WIDTH,
    Drawing,
    panels,
    wrapped,
)
from anc_lightning.reporting.phrases import is_control, method_name
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.summary import Summary
from anc_lightning.reporting.table import HEADINGS

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 501)
_MOST_BARS = 40


def draw_results(sections: Sequence[Section]) -> Iterator[Drawing]:
    yield _roc(sections)
    if ablated := [section for section in sections if section.table7.rows]:
        yield _ablation(ablated)
    if ranked := [section for section in sections if section.table8.rows]:
        yield _ranking(ranked)


def _mean_roc(summary: Summary) -> tuple[Values, Values]:
    """Sensitivity at each rate of false positives, averaged over runs and scored classes."""
    curves = [
        np.interp(_FALSE_POSITIVE_RATES, *roc_curve(run.labels == k, run.probabilities[:, k])[:2])
        for run in summary.slices.predictions
        for k in run.scored_classes
        if 0 < (run.labels == k).mean() < 1
    ]
    mean = np.mean(curves, axis=0) if curves else np.full_like(_FALSE_POSITIVE_RATES, np.nan)
    return np.r_[0, _FALSE_POSITIVE_RATES], np.r_[0, mean]


def unit_square(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.8)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])


def _roc(sections: Sequence[Section]) -> Drawing:
    is_alone = len(sections) == 1  # then its legend takes the second column
    room = 0.55 if is_alone else 1.65
    figure, squares = panels(len(sections), 2, "", bottom=room, gap=(0.6, room + 0.4), top=0.42)
    for section, axes in zip(sections, squares, strict=True):
        unit_square(axes)
        ablations = [
            s for s, parent in section.table7.against.items() if parent is section.reference
        ]
        shown = dict.fromkeys([section.reference, *ablations[:1], *section.methods])
        lines = [
            axes.plot(*_mean_roc(own), **style)[0] for own, style in zip(shown, LINES, strict=False)
        ]
        labels = [
            f"{wrapped(method_name(own.method), 30, 1)}, AUC {own.slices.mean('auc'):.1f}"
            for own in list(shown)[: len(lines)]
        ]
        corner = (1.04, 0.7) if is_alone else (-0.16, -0.15)
        axes.legend(lines, labels, loc="upper left", bbox_to_anchor=corner, handlelength=3.5)
        axes.set(xlabel="1 - specificity", ylabel="Sensitivity", title=wrapped(section.name, 46))
    caption = (
        "Held-out slices, averaged over runs (and over classes, if there are more than two): the "
        "reference, its first ablation and the methods of highest MCC."
    )
    return Drawing("fig12-roc", "Fig. 12. ROC curves", caption, figure)


def _dot_plots(
    tables: dict[str, list[Summary]], indicators: Sequence[str], bars: bool = False
) -> Figure:
    """A row of panels for each table, and in each a line for each method."""
    heights = [0.22 * min(len(rows), _MOST_BARS) + 0.85 for rows in tables.values()]
    figure = Figure((WIDTH, sum(heights)), layout=ConstrainedLayoutEngine(w_pad=0.12))
    parts = figure.subfigures(len(tables), squeeze=False, height_ratios=heights)[:, 0]
    for part, (title, everyone) in zip(parts, tables.items(), strict=True):
        rows = everyone[:_MOST_BARS]
        cut = f" (the first {len(rows)} of {len(everyone)})" if rows != everyone else ""
        part.suptitle(wrapped(title + cut, 100, 1))
        axes = part.subplots(1, len(indicators), sharey=True, squeeze=False)[0]
        for panel, name in zip(axes, indicators, strict=True):
            _intervals(panel, rows, name, bars)
        names = [wrapped(method_name(own.method), 34, 1) for own in rows]
        axes[0].set_yticks(range(len(rows)), names)
        axes[0].set_ylim(len(rows) - 0.4, -0.6)
    return figure


def _intervals(axes: Axes, rows: Sequence[Summary], indicator: str, bars: bool) -> None:
    positions = np.arange(len(rows))
    mean, sd, low, high = np.array([own.slices.overall.loc[indicator] for own in rows]).T
    if bars:
        controls = np.array([is_control(own.method) for own in rows])
        axes.barh(positions[~controls], mean[~controls], 0.7, color="#8FC5E8")
        axes.barh(
            positions[controls], mean[controls], 0.7, color="white", edgecolor=GREY, hatch="///"
        )
        axes.axvline(0, color="black", linewidth=0.8)
        for position, value in enumerate(mean):
            axes.text(
                1.01, position, f"{value:z.1f}", va="center", transform=axes.get_yaxis_transform()
            )
    else:
        axes.hlines(positions, mean - sd, mean + sd, BLUE, linewidth=5, alpha=0.6)
        axes.locator_params("x", nbins=4)
    axes.hlines(positions, low, high, "black", linewidth=1)
    axes.plot(mean, positions, "o", color="black", markersize=3.5)
    if bars:
        axes.set_xlim(right=101)  # last, since it fixes the left limit too
    axes.set_xlabel(f"{HEADINGS[indicator]} (%)")
    axes.tick_params("y", length=0)
    axes.grid(axis="x", linewidth=0.4)
    axes.set_axisbelow(True)


def _ablation(sections: Sequence[Section]) -> Drawing:
    figure = _dot_plots(
        {section.name: section.table7.rows for section in sections},
        ["sensitivity", "specificity", "accuracy", "mcc"],
    )
    caption = (
        "The mean, its 95% interval (thin line) and, given several runs, their SD (thick bar). "
        "Overlap is no test: see Table 7a."
    )
    return Drawing("fig13-ablation", "Fig. 13. The ablation", caption, figure)


def _ranking(sections: Sequence[Section]) -> Drawing:
    figure = _dot_plots({section.name: section.table8.rows for section in sections}, ["mcc"], True)
    caption = "The mean and its 95% interval. Chance is 0. Hatched bars are controls."
    return Drawing("fig14-methods", "Fig. 14. Methods sorted by MCC", caption, figure)
