"""Find the copies that were mirrored, turned, zoomed or shifted, as augmented sets hold them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.data.links import confirmed, merge
from anc_lightning.data.lookalikes import comparable
from anc_lightning.data.near_duplicates import sources
from anc_lightning.data.neighbours import Rows
from anc_lightning.data.poses import Guesses, guess_poses
from anc_lightning.data.registration import Poses, align, intricacy
from anc_lightning.data.similarity import part

# docs/groups.md has the evidence for these.
_RINGS, _THUMBNAILS = 0.85, 0.92  # the correlations that earn a pair a closer look
_SURE, _LIKELY = 0.015, 0.05  # mismatches: thin neighbouring slices come between the two
_INTRICATE = 0.01  # outlines and CT tables have 0.001 to 0.003, and most chests more than this
_LEAST_TURN, _LEAST_MOVE, _DRIFT = 0.005, 0.015, 0.04  # in halves of the picture's side
# A near miss takes only 1 of the patience, since the copy may be among a slice's neighbours.
_PATIENCE, _STRANGER, _NEAR_MISS = 10, 5, 0.94
_OBLONG, _ZOOMED = 1.05, 0.9


class Augmented(NamedTuple):
    """Each row's set, in two ways."""

    copies: Rows
    kin: Rows  # unions of those, which may also hold a copy's neighbours in the scan


def find_augmented(catalogue: pd.DataFrame, signatures: NDArray[np.uint8]) -> Augmented:
    """Slices that agree as they lie are left to `near_duplicates`."""
    sets, rows = np.arange(len(catalogue)), comparable(catalogue, signatures)
    if len(set(sources(catalogue)[rows])) < 2:
        return Augmented(sets, sets)
    guesses = _guesses(catalogue, part(signatures, "thumbnail"), rows)
    ends = np.column_stack([guesses.windowed, guesses.whole])
    mismatches = np.full(len(ends), np.nan)

    def test(chosen: Rows, places: Rows) -> Rows:
        pairs = chosen[places // 2]  # each is a candidate of both its ends
        if len(new := np.unique(pairs[np.isnan(mismatches[pairs])])):
            mismatches[new] = _mismatches(signatures[ends[new].T], guesses.poses[new])
        return np.select([mismatches[pairs] < _SURE, mismatches[pairs] < np.inf], [0, 1], _STRANGER)

    # A zoom is guessed only roughly, so strangers that are framed alike would always come first.
    zoomed = abs(np.linalg.det(guesses.poses)) < _ZOOMED**2
    for chosen in map(np.flatnonzero, (~zoomed, zoomed)):
        candidates = ends[chosen].ravel(), ends[chosen, ::-1].ravel()
        sets = confirmed(sets, candidates, partial(test, chosen), _PATIENCE)
    likely = ends[np.argsort(mismatches, kind="stable")[: np.sum(mismatches < _LIKELY)]]
    # Only a picture with no sure copy is taken for a copy of its likeliest.
    pictures, firsts = np.unique(likely, return_index=True)
    best = likely[firsts[np.bincount(sets)[sets[pictures]] == 1] // 2]
    return Augmented(*(merge(sets, (links[:, 0], links[:, 1])) for links in (best, likely)))


def _guesses(catalogue: pd.DataFrame, thumbnails: NDArray[np.uint8], rows: Rows) -> Guesses:
    """The best guess for each pair, mirrored and not, best first."""
    width, height = catalogue[["width", "height"]].iloc[rows].to_numpy(float).T
    # An oblong picture may have been turned after it was made square, or before.
    shapes = [np.ones(len(rows))]
    if (np.maximum(width / height, height / width) > _OBLONG).any():
        shapes.append(width / height)
    found = []
    for shape in shapes:
        frames = (np.eye(3) * shape[:, None, None] ** [-0.5, 0.5, 0]).astype(np.float32)
        found.append(guess_poses(thumbnails[rows], frames, sources(catalogue)[rows], _RINGS))
    windowed, whole, poses, correlations = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-correlations, kind="stable")
    pairs = np.minimum(windowed, whole) * len(rows) + np.maximum(windowed, whole)
    pairs = 2 * pairs + (np.linalg.det(poses) < 0)
    order = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    return Guesses(rows[windowed[order]], rows[whole[order]], poses[order], correlations[order])


def _mismatches(pairs: NDArray[np.uint8], poses: Poses) -> NDArray[np.float64]:
    """For two rows of signatures, one less their correlation once aligned.

    A pair that is no likely copy gets 1 if it is a near miss, and otherwise infinity.
    """
    moving, fixed = (part(side, "thumbnail") for side in pairs)
    rough = align(fixed, moving, poses, steps=4)
    alike = rough.correlations >= _THUMBNAILS
    mismatches = np.where(rough.correlations >= _NEAR_MISS, 1.0, np.inf)
    if (chosen := alike & _is_moved(rough.poses, _LEAST_TURN, _LEAST_MOVE)).any():
        moving, fixed = (part(side, "miniature")[chosen] for side in pairs)
        fine = align(fixed, moving, rough.poses[chosen], steps=1)
        # One bare outline can be stretched to fit another, so a plain picture must fit better.
        found = (1 - fine.correlations) / np.square(intricacy(fixed) / _INTRICATE).clip(1e-6, 1)
        # Anatomy grows and drifts a little from one slice to the next.
        limits = np.where(_is_moved(fine.poses, _DRIFT / 2, _DRIFT), _LIKELY, _SURE)
        mismatches[chosen] = np.where(found < limits, found, mismatches[chosen])
    return mismatches


def _is_moved(poses: Poses, turn: float, move: float) -> NDArray[np.bool_]:
    turns = abs(poses[:, 1, 0] - poses[:, 0, 1]) / 2
    return (turns > turn) | (abs(poses - np.eye(3)).max(axis=(1, 2)) > move)
