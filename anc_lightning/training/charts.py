"""Draw one held-out fold's confusion matrix and ROC curve."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image
from sklearn.metrics import roc_curve

from anc_lightning.evaluation.scores import Predictions

_MAX_NAME = 14  # letters of a class name that fit the margin
_MAX_COUNTED = 6  # classes, beyond which a cell has no room for its count


def plot_confusion(axes: Axes, counts: NDArray[np.int64], names: Sequence[str]) -> None:
    axes.imshow(counts, cmap="Blues", vmin=0, interpolation="none")
    for (row, column), count in np.ndenumerate(counts if len(counts) <= _MAX_COUNTED else []):
        colour = "white" if count > 0.6 * counts.max() else "black"
        size = "medium" if len(counts) < 4 else "x-small"
        axes.text(column, row, str(count), color=colour, size=size, ha="center", va="center")
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)


def draw_confusion(predictions: Predictions, classes: Sequence[str], title: str) -> Image.Image:
    axes = _axes(title, "predicted", "label")
    plot_confusion(axes, predictions.confusion, [_plain(name[:_MAX_NAME]) for name in classes])
    axes.tick_params("x", labelrotation=0 if len(classes) < 3 else 30)
    return _render(axes)


def draw_roc(predictions: Predictions, classes: Sequence[str], title: str) -> Image.Image:
    """The positive class's curve, or each class's against the rest."""
    axes = _axes(title, "1 - specificity", "sensitivity")
    axes.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    for number in predictions.scored_classes:
        truth = predictions.labels == number
        if truth.any() and not truth.all():
            curve = roc_curve(truth, predictions.probabilities[:, number])
            axes.plot(*curve[:2], label=f"detecting {_plain(classes[number][:_MAX_NAME])}")
    axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.legend(loc="lower right")
    return _render(axes)


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # which would start a formula


def _axes(title: str, across: str, up: str) -> Axes:
    # Fixed margins: an automatic layout would double the time, and this runs for every fit.
    figure = Figure(figsize=(4.8, 4.4), dpi=100)
    figure.suptitle(_plain(title), fontsize=9, wrap=True)
    axes = figure.add_axes((0.29, 0.18, 0.66, 0.72))
    axes.set(xlabel=across, ylabel=up)
    return axes


def _render(axes: Axes) -> Image.Image:
    assert isinstance(axes.figure, Figure)
    canvas = FigureCanvasAgg(axes.figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
