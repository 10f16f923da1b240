"""Deal slices into stratified folds, and check that no patient lies on two sides of one."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError

KINDS = ("patient", "slice", "official")

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Split:
    """How a dataset is divided. Run r's folds derive from (seed, r)."""

    kind: str
    folds: int
    seed: int


@dataclass(frozen=True)
class Partition:
    """The rows of the catalogue that one fit trains on, draws its curves from and is scored on."""

    train: Rows
    validation: Rows
    test: Rows


def kept_together(catalogue: pd.DataFrame, kind: str) -> NDArray[np.int64]:
    """For each slice, the unit that this kind of split never divides."""
    return np.arange(len(catalogue)) if kind == "slice" else catalogue.group.to_numpy()


def check_feasible(catalogue: pd.DataFrame, split: Split) -> None:
    """Refuse a split that would leave a fold without some class."""
    if split.kind == "official":
        if (catalogue.part == "").any():
            raise UserError("this dataset has no official split. Use protocol.split=patient.")
        return
    units = pd.Series(kept_together(catalogue, split.kind)).groupby(catalogue.label).nunique()
    if (fewest := units.min()) < split.folds:
        what = "slices" if split.kind == "slice" else "patients (or sets of near-duplicates)"
        way_out = f"Set protocol.folds={fewest} or fewer." if fewest > 1 else "Add more to it."
        raise UserError(
            f"protocol.folds={split.folds} is more than the {fewest} {what} "
            f"of class {units.idxmin()}. {way_out}"
        )


def assign_folds(catalogue: pd.DataFrame, split: Split, run: int) -> NDArray[np.int64]:
    """The fold that holds out each slice, or -1 for a slice that is never held out."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    if split.kind == "official":
        return np.where(catalogue.part == "test", 0, -1)
    state = int(np.random.SeedSequence([split.seed, run]).generate_state(1)[0])
    units = kept_together(catalogue, split.kind)
    if len(set(units)) == len(units):
        dealt = StratifiedKFold(split.folds, shuffle=True, random_state=state).split(
            units, catalogue.label
        )
    else:
        # Renumbering the groups shuffles them: the splitter breaks ties by their numbers.
        shuffled = np.random.default_rng(state).permutation(units.max() + 1)[units]
        dealt = StratifiedGroupKFold(split.folds).split(units, catalogue.label, shuffled)
    folds = np.empty(len(catalogue), np.int64)
    for fold, (_, held_out) in enumerate(dealt):
        folds[held_out] = fold
    return folds


def partition(
    catalogue: pd.DataFrame, kind: str, held_out: NDArray[np.bool_], validation: float, seed: int
) -> Partition:
    """Take a share of each class's patients out of the training folds, and check the result."""
    if kind == "official":
        validating = (catalogue.part == "validation").to_numpy()
    else:
        units = kept_together(catalogue, kind)
        candidates = _unit_labels(catalogue.label.to_numpy()[~held_out], units[~held_out])
        rng = np.random.default_rng(seed)
        chosen: list[int] = []
        for _, members in candidates.groupby(candidates):
            count = max(round(validation * len(members)), int(validation > 0))
            chosen.extend(rng.permutation(members.index)[: min(count, len(members) - 1)])
        validating = np.isin(units, chosen) & ~held_out
    parts = Partition(*map(np.flatnonzero, (~held_out & ~validating, validating, held_out)))

    if kind == "patient" and (shared := count_shared(catalogue, parts)):
        raise UserError(
            f"{shared} patients or sets of near-duplicates lie on two sides of a saved fold, so "
            "the study's splits folder was edited or damaged. Restore it, or start another study."
        )
    if len(parts.test) == 0 or set(catalogue.label) != set(catalogue.label.iloc[parts.train]):
        raise UserError(
            "a fold has no slices to score, or leaves a class with none to train on. "
            "Lower protocol.folds or protocol.validation, or add patients."
        )
    return parts


def count_shared(catalogue: pd.DataFrame, parts: Partition) -> int:
    """How many patients or sets of near-duplicates appear in more than one part."""
    sides = [set(catalogue.group.iloc[rows]) for rows in vars(parts).values()]
    return len({group for left, right in combinations(sides, 2) for group in left & right})


def permute_labels(
    labels: NDArray[np.int64], units: NDArray[np.int64], seed: int
) -> NDArray[np.int64]:
    """Give each unit the label of another, which leaves nothing true to learn."""
    own = _unit_labels(labels, units)
    permuted = pd.Series(np.random.default_rng(seed).permutation(own.to_numpy()), own.index)
    return permuted.loc[units].to_numpy(np.int64, copy=True)


def _unit_labels(labels: NDArray[np.generic], units: NDArray[np.int64]) -> pd.Series:
    """Each unit's commonest label."""
    return pd.crosstab(units, labels).idxmax(axis="columns")
