"""Tell copies of one picture from the neighbouring slices that are nearly as alike."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from anc_lightning.data.blanks import find_shown
from anc_lightning.data.links import merge
from anc_lightning.data.near_duplicates import identical, near_duplicates
from anc_lightning.data.similarity import THUMBNAIL_SIZE, part
from anc_lightning.data.vectors import LENGTH, directions

_MISMATCH = 0.13  # docs/groups.md has the evidence
_LOSSLESS_GRAIN, _JPEG_GRAIN = 0.95, 0.8
_CHUNK = 512


def find_duplicates(catalogue: pd.DataFrame, signatures: NDArray[np.uint8]) -> list[list[int]]:
    """Sets of rows that are exact, resized or recompressed copies. Each lies within one group."""
    # The slices of one scan or file were taken at different places, however alike they are.
    scan = catalogue.get("scan", catalogue.path)
    source = pd.factorize(scan.where(scan != "", catalogue.path))[0]
    # Thin slices saved as pictures share a size and format, and only their grain tells them apart.
    export = catalogue.groupby(["width", "height", "format"]).ngroup().to_numpy()
    least_grain = np.where(catalogue.format == "JPEG", _JPEG_GRAIN, _LOSSLESS_GRAIN)
    thumbnails, grains = part(signatures, "thumbnail"), part(signatures, "grain")

    sets = merge(np.arange(len(catalogue)), identical(catalogue, signatures))
    for links in near_duplicates(signatures):
        for pairs in np.split(np.array(links), range(_CHUNK, len(links[0]), _CHUNK), axis=1):
            left, right = pairs
            left, right = pairs[:, (source[left] != source[right]) & (sets[left] != sets[right])]
            same_grain = _correlation(grains[left], grains[right]) >= least_grain[left]
            kept = same_grain | (export[left] != export[right])
            left, right = left[kept], right[kept]
            copies = _mismatch(thumbnails[left], thumbnails[right]) <= _MISMATCH
            sets = merge(sets, (left[copies], right[copies]))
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
