"""The figures that show slices: Figs. 3, 11 and 15, and those most often misclassified."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from numpy.typing import NDArray

from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.explain.overlays import COLOURS, OUTLINE, overlay
from anc_lightning.reporting.figures.canvas import Drawing, panels, show_slice, wrapped
from anc_lightning.reporting.phrases import dataset_name, method_name
from anc_lightning.reporting.section import Section
from anc_lightning.study.labels import Record
from anc_lightning.study.pictures import read_examples, read_heatmaps, read_thumbnails
from anc_lightning.study.store import Study

_RIGHT, _HEATMAPS = 4, 6
_GALLERY_STEPS = 4


def draw_data(study: Study, section: Section) -> Iterator[Drawing]:
    """Figs. 3 and 11, with the settings of the section's reference."""
    examples = read_examples(study.dataset_folder(section.split["dataset"]))
    summaries = [section.reference, *section.scored]
    yield _preprocessing(section, examples, summaries[0].method["settings"])
    for summary in summaries:
        settings = summary.method["settings"]
        augmentation = settings.get("augmentation", {})
        if augmentation.get("enabled", True) and augmentation.get("operations"):
            yield _gallery(
                section, _preprocessed(next(iter(examples.values())), settings), augmentation
            )
            break


def _preprocessed(raw: NDArray[Any], settings: Record) -> NDArray[np.uint8]:
    return preprocess(raw, settings["size"], Crop(*settings["crop"]), "an example")


def _pictures(
    count: int, columns: int, title: str, below: float = 0.1, gap: float = 0.4
) -> tuple[Figure, list[Axes]]:
    return panels(count, columns, title, left=0.1, bottom=below, gap=(0.06, gap))


def _preprocessing(
    section: Section, examples: dict[int, NDArray[Any]], settings: Record
) -> Drawing:
    figure, axes = _pictures(2 * len(examples), 4, dataset_name(section.dataset))
    labels, size = section.reference.results.catalogue.label, settings["size"]
    for (row, raw), left, right in zip(examples.items(), axes[::2], axes[1::2], strict=True):
        label = wrapped(labels[row], 26, 1)
        step = 1 + max(raw.shape) // 1100  # more would only swell the files
        title = f"{label}\nraw, {raw.shape[1]} x {raw.shape[0]}"
        show_slice(left, raw[::step, ::step], title, stretch=raw.dtype != np.uint8)
        show_slice(right, _preprocessed(raw, settings), f"{label}\npreprocessed, {size} x {size}")
    caption = (
        "A slice of each class (up to six) as it was read, in grey, and as the methods saw it."
    )
    return Drawing("fig03-preprocessing", "Fig. 3. Raw and preprocessed slices", caption, figure)


def _gallery(section: Section, pixels: NDArray[np.uint8], augmentation: Record) -> Drawing:
    import torch

    from anc_lightning.data.views import Views

    views = Views.from_settings(augmentation)
    steps = np.linspace(0, views.per_operation - 1, _GALLERY_STEPS).round().astype(int)
    numbers = (1 + steps[:, None] + views.per_operation * np.arange(len(views.operations))).ravel()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        shown = views((torch.tensor(pixels) / 255).expand(len(numbers), 1, -1, -1), numbers)

    count = len(views.operations)
    figure, axes = _pictures(len(numbers), count, dataset_name(section.dataset), gap=0.06)
    titles = [wrapped(name.replace("_", " "), 11) for name in views.operations]
    for number, (panel, view) in enumerate(zip(axes, shown[:, 0].numpy(), strict=True)):
        show_slice(panel, 255 * view, titles[number] if number < count else "")
    caption = (
        f"{_GALLERY_STEPS} of each operation's {views.per_operation} views of one slice, from its "
        f"first to its last. With the mirror's, a slice has {len(views)}."
    )
    return Drawing("fig11-augmentation", "Fig. 11. Augmentation", caption, figure)


def draw_heatmaps(study: Study, section: Section) -> Iterator[Drawing]:
    """From the first fit of the reference, or of the first network that has heatmaps."""
    stored = (
        (own, heatmaps)
        for own in [section.reference, *section.scored]
        if (heatmaps := read_heatmaps(study.fit_folder(next(iter(own.results.records)))))
    )
    if not (found := next(stored, None)):
        return
    summary, maps = found
    classes = section.dataset["classes"]
    labels = summary.results.catalogue.label.to_numpy()[maps.slices]
    is_right = np.array(classes)[maps.probabilities.argmax(1)] == labels
    # Every class in turn, and never by the look of its heatmap.
    order = (
        pd.Series(labels).groupby([is_right, labels]).cumcount().argsort(kind="stable").to_numpy()
    )
    wrong = order[~is_right[order]][: _HEATMAPS - _RIGHT]
    chosen = [*order[is_right[order]][: _HEATMAPS - len(wrong)], *wrong]

    name = method_name(summary.method)
    figure, axes = _pictures(2 * _HEATMAPS, _HEATMAPS, f"{name} on {section.name}", 0.75, 0.06)
    for panel in axes:
        panel.set_axis_off()
    for number, top, below in zip(chosen, axes, axes[_HEATMAPS:], strict=False):
        verdict = "right" if is_right[number] else "wrong"
        title = f"{wrapped(labels[number], 16, 1)}\nslice {maps.slices[number]}, {verdict}"
        show_slice(top, maps.pixels[number], title)
        show_slice(below, np.asarray(overlay(maps.pixels[number], maps.heat[number])), "")
        if maps.lesions[number].max() > 0.5:
            below.contour(maps.lesions[number], [0.5], colors=OUTLINE, linewidths=0.7)
        explained = maps.explained[number]
        belief = (
            f"p({wrapped(classes[explained], 9, 1)}) {maps.probabilities[number, explained]:.2f}"
        )
        below.text(0.5, -0.04, belief, transform=below.transAxes, ha="center", va="top")
    height = figure.get_figheight()
    bar = figure.add_axes((0.35, 0.3 / height, 0.3, 0.1 / height))
    scale = figure.colorbar(ScalarMappable(cmap=COLOURS), bar, orientation="horizontal")
    scale.set_ticks([0, 1], labels=["no evidence", "most"])
    caption = (
        f"{maps.method}, on held-out slices of one fold. They were chosen by class and by whether "
        "the answer was right, never by the look of the heatmap."
    )
    if maps.lesions[chosen].max() > 0.5:
        caption += " The light blue line is the outline of the lesion mask."
    yield Drawing("fig15-heatmaps", "Fig. 15. Heatmaps", caption, figure)


def draw_misclassified(study: Study, section: Section, worst: pd.DataFrame) -> Drawing:
    folder = study.dataset_folder(section.split["dataset"])
    figure, axes = _pictures(len(worst), 6, section.name)
    thumbnails = read_thumbnails(folder, worst["slice"].tolist())
    for panel, pixels, row in zip(axes, thumbnails, worst.itertuples(), strict=True):
        title = f"{wrapped(row.label, 16, 1)}\n{row.slice}: {row.wrong:.0%} wrong"
        show_slice(panel, pixels, title)
    caption = (
        "Each slice's label, its number and the share of its held-out predictions that were "
        "wrong, over all runs of the methods in Table 8. Check these for wrong labels."
    )
    return Drawing("misclassified", "The slices most often misclassified", caption, figure)
