"""Tell copies of one picture from the neighbouring slices that are nearly as alike."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from anc_lightning.data.augmented import find_augmented
from anc_lightning.data.blanks import find_shown
from anc_lightning.data.links import confirmed, merge
from anc_lightning.data.lookalikes import comparable
from anc_lightning.data.near_duplicates import closest_near_duplicates, identical, sources
from anc_lightning.data.similarity import THUMBNAIL_SIZE, part
from anc_lightning.data.vectors import LENGTH, directions

_MISMATCH = 0.13  # docs/groups.md has the evidence
_LOSSLESS_GRAIN, _JPEG_GRAIN = 0.95, 0.8
_TRIES, _CHUNK = 3, 512


def find_duplicates(
    catalogue: pd.DataFrame,
    signatures: NDArray[np.uint8],
    augmented: NDArray[np.intp] | None = None,
) -> list[list[int]]:
    """Sets of rows that are copies of one picture, however changed. Each lies within one group."""
    # Thin slices saved as pictures share a size and format, and only their grain tells them apart.
    export = catalogue.groupby(["width", "height", "format"]).ngroup().to_numpy()
    least_grain = np.where(catalogue.format == "JPEG", _JPEG_GRAIN, _LOSSLESS_GRAIN)
    thumbnails, grains = part(signatures, "thumbnail"), part(signatures, "grain")

    candidates = closest_near_duplicates(
        signatures, comparable(catalogue, signatures), sources(catalogue)
    )
    left, right = candidates
    kept = export[left] != export[right]
    for chunk in np.split(np.arange(len(left)), range(_CHUNK, len(left), _CHUNK)):
        correlations = _correlation(grains[left[chunk]], grains[right[chunk]])
        kept[chunk] |= correlations >= least_grain[left[chunk]]
    left, right = left[kept], right[kept]

    def differ(places: NDArray[np.intp]) -> NDArray[np.intp]:
        mismatches = _mismatch(thumbnails[left[places]], thumbnails[right[places]])
        return (mismatches > _MISMATCH).astype(np.intp)

    if augmented is None:
        augmented = find_augmented(catalogue, signatures).copies
    sets = merge(augmented, identical(catalogue, signatures))
    sets = confirmed(sets, (left, right), differ, _TRIES)
    shown = find_shown(signatures)
    members = pd.Series(shown).groupby(sets[shown]).indices.values()
    return sorted(shown[places].tolist() for places in members if len(places) > 1)


def _correlation(left: NDArray[np.uint8], right: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.einsum("ij,ij->i", directions(left), directions(right), dtype=float) / LENGTH**2


def _mismatch(left: NDArray[np.uint8], right: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The share of two thumbnails' detail that differs, once they are aligned.

    A copy is often cut a few pixels differently. To first order, a shift or stretch adds multiples
    of the image's gradients, so those are fitted to the difference and taken out (Lucas-Kanade).
    """
    first, second = (
        ndimage.gaussian_filter(
            directions(side).reshape(side.shape), 0.7, output=float, axes=(1, 2)
        )
        for side in (left, right)
    )
    mean = (first + second) / 2
    down, across = np.gradient(mean, axis=(1, 2))
    ramp = np.linspace(-1, 1, THUMBNAIL_SIZE)
    terms = np.stack([first - second, mean, down, across, down * ramp[:, None], across * ramp], 1)
    detail = (terms - ndimage.uniform_filter(terms, 3, axes=(2, 3)))[..., 2:-2, 2:-2]
    products = np.einsum("nihw,njhw->nij", detail, detail)
    cross, gram = products[:, 0, 1:], products[:, 1:, 1:]
    explained = np.einsum("ni,nij,nj->n", cross, np.linalg.pinv(gram, hermitian=True), cross)
    return np.sqrt((products[:, 0, 0] - explained).clip(min=0) / gram[:, 0, 0].clip(min=1))
