"""A panel for each method: training curves, confusion matrices and calibration."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve

from anc_lightning.reporting.figures.canvas import BLUE, LINES, Drawing, panels, wrapped
from anc_lightning.reporting.figures.results import unit_square
from anc_lightning.reporting.phrases import is_network, is_tuned, method_name
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.summary import Summary
from anc_lightning.study.results import read_curves
from anc_lightning.study.store import Study
from anc_lightning.training.charts import plot_confusion

_MOST_PANELS, _MOST_CURVES = 16, 10
_CALIBRATION_BINS = 8


def draw_diagnostics(study: Study, section: Section) -> Iterator[Drawing]:
    ordered = [section.reference, *section.methods, *section.table7.rows, *section.controls]
    everyone = list(dict.fromkeys(ordered))
    networks = [s for s in everyone if is_network(s.method) and not is_tuned(s.method)]
    if networks:
        yield _curves(study, section, networks)
    yield _confusion(section, everyone)
    yield _calibration(section, everyone)


def _grid(
    section: Section, everyone: Sequence[Summary], across: str, up: str
) -> tuple[Figure, dict[Summary, Axes]]:
    shown = everyone[:_MOST_PANELS]
    cut = f" (the first {len(shown)} of {len(everyone)})" if len(shown) < len(everyone) else ""
    figure, axes = panels(len(shown), 4, section.name + cut, gap=(0.42, 0.62))
    for number, (own, panel) in enumerate(zip(shown, axes, strict=True)):
        panel.set_title(wrapped(method_name(own.method), 22), y=1, pad=3)
        panel.set_ylabel(up if number % 4 == 0 else "")
        panel.set_xlabel(across if number >= len(shown) - 4 else "")
    return figure, dict(zip(shown, axes, strict=True))


def _curves(study: Study, section: Section, networks: Sequence[Summary]) -> Drawing:
    figure, axes = _grid(section, networks, "Epoch", "Loss")
    for own, panel in axes.items():
        curves = read_curves(study, list(islice(own.results.records, _MOST_CURVES)))
        losses = pd.concat(curves).filter(like="/loss").groupby("epoch").median()
        for (name, loss), style in zip(losses.items(), LINES, strict=False):
            panel.plot(loss, label=name.partition("/")[0], marker="." * (len(loss) == 1), **style)
        # One wild epoch must not flatten all the others.
        panel.set_ylim(
            0, 1.1 * min(losses.max(axis=None), 3 * np.log(len(section.dataset["classes"]))) or 1
        )
        panel.set_xlim(0, 1.03 * losses.index.max())
        panel.locator_params("x", nbins=3, integer=True)
        panel.locator_params("y", nbins=3)
    figure.legend(
        *next(iter(axes.values())).get_legend_handles_labels(), loc="upper right", ncols=2
    )
    caption = (
        f"The median over each network's first fits, up to {_MOST_CURVES}. Training batches are "
        "augmented. Validation slices come out of the training folds, never the held-out one. "
        "A loss of over three times that of guessing is cut off."
    )
    return Drawing("curves", "Training curves", caption, figure)


def _confusion(section: Section, everyone: Sequence[Summary]) -> Drawing:
    classes = section.dataset["classes"]
    figure, axes = _grid(section, everyone, "Predicted", "Label")
    has_room = len(classes) <= 6 and len(classes) * max(map(len, classes)) <= 16
    numbers = [str(number + 1) for number in range(len(classes))]
    for own, panel in axes.items():
        counts = np.sum([run.confusion for run in own.slices.predictions], axis=0)
        plot_confusion(panel, counts, classes if has_room else numbers)
        for axis in (panel.xaxis, panel.yaxis) if len(classes) > 6 else ():
            shown = range(0, len(classes), 1 + len(classes) // 6)
            axis.set_ticks(shown, [numbers[tick] for tick in shown])
        for label in panel.get_yticklabels() if has_room else []:
            label.set(rotation=90, verticalalignment="center")
    caption = "Held-out slices, summed over folds and runs."
    if not has_room:
        key = "; ".join(map(": ".join, zip(numbers, classes, strict=True)))
        if len(key) <= 100:
            figure.text(0.99, 0.003, key, ha="right", va="bottom")
        caption += f" {key}."
    return Drawing("confusion", "Confusion matrices", caption, figure)


def _calibration(section: Section, everyone: Sequence[Summary]) -> Drawing:
    positive = section.dataset["positive"]
    figure, axes = _grid(section, everyone, "Stated probability", "Observed share")
    for own, panel in axes.items():
        runs = own.slices.predictions
        labels = np.concatenate([run.labels for run in runs])
        probabilities = np.concatenate([run.probabilities for run in runs]).clip(0, 1)
        stated = (
            probabilities.argmax(1) if positive is None else np.full(len(labels), runs[0].positive)
        )
        observed, mean = calibration_curve(
            labels == stated,
            probabilities[np.arange(len(labels)), stated],
            n_bins=_CALIBRATION_BINS,
            strategy="quantile",
        )
        unit_square(panel)
        panel.plot(mean, observed, "o-", color=BLUE, markersize=3)
    what = f"class {positive}" if positive else "the predicted class"
    caption = (
        f"The probability stated for {what} against how often it was true, in up to "
        f"{_CALIBRATION_BINS} bins of equal count. A method that weighs the classes equally, as "
        "the built-in ones do, overstates the rarer class of unbalanced data."
    )
    return Drawing("calibration", "Calibration", caption, figure)
