"""The entropy of each wavelet subband of a slice: the features of four of the baselines."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pywt
from numpy.typing import NDArray
from scipy.special import entr

if TYPE_CHECKING:
    from anc_lightning.data.dataset import Dataset

Values = NDArray[np.float64]

RENYI_ORDERS = np.linspace(0.1, 3, 30)
_BINS = 512  # one for each grey level, of either sign
_PIXELS_AT_ONCE = 2**20


def shannon_entropies(dataset: "Dataset", wavelet: str = "haar", levels: int = 2) -> Values:
    """In bits: (slices, 1 + 3 x levels)."""
    histograms = _histograms(dataset.pixels, wavelet, levels)
    return np.concatenate([_renyi(shares, 1) for shares in histograms])


def renyi_entropies(dataset: "Dataset", wavelet: str = "haar", levels: int = 2) -> Values:
    """The same for each of `RENYI_ORDERS` in turn: (slices, orders x subbands)."""
    histograms = _histograms(dataset.pixels, wavelet, levels)
    return np.concatenate(
        [np.hstack([_renyi(shares, order) for order in RENYI_ORDERS]) for shares in histograms]
    )


def _renyi(shares: Values, order: float) -> Values:
    if np.isclose(order, 1):  # the limit, which is Shannon's
        return entr(shares).sum(-1) / np.log(2)
    powers = np.power(shares, order, where=shares > 0, out=np.zeros_like(shares))
    return np.log2(powers.sum(-1)) / (1 - order)


def _histograms(pixels: NDArray[np.uint8], wavelet: str, levels: int) -> Iterator[Values]:
    """The share of each subband's coefficients in each bin, a batch of slices at a time."""
    for batch in np.array_split(pixels, min(len(pixels), 1 + pixels.size // _PIXELS_AT_ONCE)):
        approximation, *details = pywt.wavedec2(batch.astype(np.float64), wavelet, level=levels)
        # Each level doubles the coefficients' scale.
        subbands = [approximation / 2**levels] + [
            band / 2 ** (levels - coarseness)
            for coarseness, bands in enumerate(details)
            for band in bands
        ]
        yield np.stack([_shares(band.reshape(len(batch), -1)) for band in subbands], axis=1)


def _shares(coefficients: Values) -> Values:
    # Haar's coefficients often end in exactly .5, where rounding errors must not pick the bin.
    bins = np.floor(coefficients + (_BINS / 2 + 0.5 + 1e-6)).clip(0, _BINS - 1).astype(np.intp)
    bins += _BINS * np.arange(len(bins))[:, None]
    counts = np.bincount(bins.ravel(), minlength=_BINS * len(bins))
    return counts.reshape(-1, _BINS) / coefficients.shape[1]
