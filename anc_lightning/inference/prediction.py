"""Pass a stream of slices through a model, and keep a row for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.files import slug
from anc_lightning.data.parallel import in_order
from anc_lightning.data.preprocessing import Crop
from anc_lightning.evaluation.localisation import score_explainers
from anc_lightning.inference.ensemble import Ensemble
from anc_lightning.inference.streaming import NewSlice, Stream
from anc_lightning.study.explanations import COLUMNS

HEATMAPS = "heatmaps"
_KEPT = ["path", "frame", "scan", "patient", "person", "label", "digest"]
_KEPT += ["given_patient", "given_person", "is_picture"]


@dataclass(frozen=True)
class Drawing:
    """Pictures go into `folder`/heatmaps."""

    folder: Path
    attention: bool = False


class _Answer(NamedTuple):
    number: int
    own: NewSlice
    probabilities: NDArray[np.float64]
    distance: float
    is_held_out: bool
    heat: NDArray[np.float32] | None = None
    belief: float = 0
    attention: NDArray[np.float32] | None = None


def predict_stream(
    model: Ensemble, stream: Stream, drawing: Drawing | None, advance: Callable[[int], None]
) -> pd.DataFrame:
    """A row for each slice. Those with a lesion mask have the scores of their heatmaps."""
    if drawing:
        (drawing.folder / HEATMAPS).mkdir(parents=True, exist_ok=True)
    # While the network runs on the next batch, threads draw and score the last.
    rows = in_order(partial(_row, model, drawing), _answers(model, stream, drawing, advance))
    tables = []
    while some := list(islice(rows, 1000)):  # as a table, they take a fraction of the memory
        tables.append(pd.DataFrame(some))
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True)


def _answers(
    model: Ensemble, stream: Stream, drawing: Drawing | None, advance: Callable[[int], None]
) -> Iterator[_Answer]:
    slices, count = iter(stream), 0
    while batch := list(islice(slices, model.batch_size)):
        pixels, facts = np.stack([own.pixels for own in batch]), [own.facts for own in batch]
        # Of the model's own data, a slice is explained only by the fold that held it out.
        held = np.array([[f["digest"] in m.held_out for f in facts] for m in model.saved.members])
        explainers = held | ~held.any(0)
        shown: list[Any] = []
        if drawing or (model.has_heatmaps and any(own.lesions is not None for own in batch)):
            probabilities, *shown = model.networks.explain(pixels, explainers)
        else:
            probabilities = model.probabilities(pixels, facts)
        if drawing and drawing.attention:
            shown.append(model.networks.attention(pixels, explainers))
        numbers = range(count, count := count + len(batch))
        columns: list[Any] = [numbers, batch, probabilities, model.distances(pixels), held.any(0)]
        yield from map(_Answer, *columns, *shown)
        advance(len(batch))


def _row(model: Ensemble, drawing: Drawing | None, answer: _Answer) -> dict[str, Any]:
    own, description = answer.own, model.description
    row = {key: own.facts[key] for key in _KEPT}
    row |= zip(model.probability_columns, answer.probabilities.tolist(), strict=True)
    row |= {"is_blank": not own.pixels.any(), "is_held_out": answer.is_held_out}
    row["hash"] = model.saved.hashes.hash(own.raw) if model.saved.hashes else b""
    row["unlike"] = "looks unlike the training slices" if answer.distance > 1 else ""
    if description.only_ct and not own.is_ct:
        row["unlike"] = "not CT in Hounsfield units"
    if answer.heat is not None and own.lesions is not None and own.lesions.any():
        scores = score_explainers(answer.heat, own.lesions, Crop(*description.crop), row["digest"])
        row |= zip(COLUMNS, scores.ravel().tolist(), strict=True)
    if drawing:
        row["heatmap"] = f"{HEATMAPS}/{answer.number:05}-{slug(Path(row['path']).stem)}.png"
        _draw(model, answer, drawing.folder / row["heatmap"])
    return row


def _draw(model: Ensemble, answer: _Answer, file: Path) -> None:
    from anc_lightning.explain.overlays import faded  # Matplotlib is slow to import
    from anc_lightning.inference.pictures import draw_attention, draw_heatmap

    assert answer.heat is not None
    heat = faded(answer.heat, answer.belief) if model.description.positive else answer.heat
    draw_heatmap(answer.own, heat, Crop(*model.description.crop), file)
    if answer.attention is not None:
        maps = dict(zip(model.networks.attention_names, answer.attention, strict=True))
        title = f"{model.networks.gradcam}, then each block's spatial attention"
        draw_attention(answer.own, heat, maps, title, file.with_stem(f"{file.stem}-attention"))
