"""Perceptual hashes, by which a slice is known after it was resized or compressed again."""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from anc_lightning.data.blanks import find_blank
from anc_lightning.data.similarity import THUMBNAIL_SIZE, part, signature

BITS = 512
_MOST_DIFFERENT = 52  # bits; docs/predict.md has the evidence
_BLOCK = 2048  # slices are compared a block at a time, never as one all-pairs matrix

WHOLE = (0.0, 0.0, 1.0, 1.0)


class Hashes(NamedTuple):
    """A bit for each of some random sums of a slice's detail: is it over the dataset's mean?

    Going by the mean keeps the anatomy or framing that all slices share from making them alike.
    Exports store hashes, so any change to how they are made needs a file of a new name.
    """

    digests: NDArray[np.uint8]  # a row for each slice, as has `bits`
    bits: NDArray[np.uint8]
    means: NDArray[np.float32]
    box: NDArray[np.float64]  # what is hashed: left, top, right and bottom, as shares of the image

    @classmethod
    def of(
        cls, digests: Sequence[str], thumbnails: NDArray[np.uint8], box: Sequence[float] = WHOLE
    ) -> "Hashes":
        blocks = range(0, len(thumbnails), _BLOCK)
        sums = np.concatenate([_sums(thumbnails[start : start + _BLOCK]) for start in blocks])
        packed = np.frombuffer(bytes.fromhex("".join(digests)), np.uint8).reshape(len(digests), -1)
        means = sums.mean(0)
        return cls(packed, np.packbits(sums > means, 1), means, np.array(box, np.float64))

    def hash(self, image: NDArray[Any]) -> bytes:
        """Of a new slice, as it was read. A blank one has none: any scan may have its like."""
        described, box = signature(image)[None], tuple(self.box.tolist())
        if len(find_blank(described)):
            return b""
        small = part(described, "thumbnail") if box == WHOLE else thumbnail(image, box)[None]
        return np.packbits(_sums(small) > self.means).tobytes()

    def originals(self, hashes: Sequence[bytes]) -> list[str]:
        """For each hash, the digest of the slice that it is a copy of, or an empty one."""
        new = np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, BITS // 8)
        known, found = _signs(self.bits), []
        for block in np.split(new, range(_BLOCK // 8, len(new), _BLOCK // 8)):
            products = _signs(block) @ known.T  # each bit that differs takes 2 from BITS
            is_copy = products.max(1) >= BITS - 2 * _MOST_DIFFERENT
            nearest = zip(self.digests[products.argmax(1)], is_copy, strict=True)
            found += [digest.tobytes().hex() if copy else "" for digest, copy in nearest]
        return found


def thumbnail(image: NDArray[Any], box: Sequence[float]) -> NDArray[np.float32]:
    """Of a part of the image, given as `Hashes.box` is."""
    picture = Image.fromarray(image.astype(np.float32))
    left, top, right, bottom = np.clip(box, 0, 1) * np.tile(picture.size, 2)
    size = (THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    return np.asarray(picture.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom)))


def _sums(thumbnails: NDArray[Any]) -> NDArray[np.float32]:
    """Only of the detail: the coarse shape of one chest is that of the next."""
    values = thumbnails.astype(np.float32)
    detail = (values - ndimage.gaussian_filter(values, 0.8, axes=(1, 2))).reshape(len(values), -1)
    detail /= np.linalg.norm(detail, axis=1, keepdims=True).clip(min=1e-6)
    return detail @ _weights()


@cache
def _weights() -> NDArray[np.float32]:
    """From SHAKE, since NumPy does not promise the same random numbers in its next version."""
    stream = hashlib.shake_128(b"anc-lightning").digest(THUMBNAIL_SIZE**2 * BITS // 8)
    return _signs(np.frombuffer(stream, np.uint8).reshape(THUMBNAIL_SIZE**2, -1))


def _signs(packed: NDArray[np.uint8]) -> NDArray[np.float32]:
    return np.where(np.unpackbits(packed, 1), np.float32(1), np.float32(-1))
