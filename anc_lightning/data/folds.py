"""Deal slices into stratified folds, and check that no patient lies on two sides of one."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError, first_few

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


def held_out_sites(catalogue: pd.DataFrame) -> list[str]:
    """The site that each fold of a split by site holds out."""
    return sorted(set(catalogue.site) - {""})


def fold_count(catalogue: pd.DataFrame, kind: str, folds: int) -> int:
    """How many folds a split really has: the data decides, except by patient or by slice."""
    if kind == "site":
        _check_sites(catalogue)
        return len(held_out_sites(catalogue))
    return 1 if kind == "official" else folds


def check_feasible(catalogue: pd.DataFrame, split: Split) -> None:
    """Refuse a split that would leave a fold without some class to train on."""
    if split.kind in ("official", "site"):
        (_check_parts if split.kind == "official" else _check_sites)(catalogue)
        return
    units = pd.Series(kept_together(catalogue, split.kind)).groupby(catalogue.label).nunique()
    if (fewest := units.min()) < split.folds:
        what = "slices" if split.kind == "slice" else "patients (or sets of near-duplicates)"
        way_out = f"Set protocol.folds={fewest} or fewer."
        if fewest == 1:
            way_out = (
                "Each PatientID, or else each folder inside a class folder, counts as one patient: "
                "it needs more."
            )
        raise UserError(
            f"protocol.folds={split.folds} is more than the {fewest} {what} "
            f"of class {units.idxmin()}. {way_out}"
        )


def _check_parts(catalogue: pd.DataFrame) -> None:
    lacking = catalogue.part == ""
    untrained = sorted(set(catalogue.label) - set(catalogue.label[catalogue.part == "train"]))
    if lacking.all():
        problem = "this dataset has no official split"
    elif lacking.any():
        problem = f"the official split leaves out {first_few(sorted(set(catalogue.path[lacking])))}"
    elif not (catalogue.part == "test").any():
        problem = "the official split has no test part"
    elif catalogue.label[catalogue.part == "test"].nunique() < 2:
        problem = "the official split's test part has only one class"
    elif untrained:
        problem = f"the official split's training part has no {untrained[0]}"
    else:
        return
    raise UserError(f"{problem}. Use protocol.split=patient.")


def _check_sites(catalogue: pd.DataFrame) -> None:
    if unknown := int((catalogue.site == "").sum()):
        raise UserError(
            f"protocol.split=site needs every slice's site, and {unknown:,} of {len(catalogue):,} "
            "have none. Give a table with a site column, or use protocol.split=patient."
        )
    for label, sites in catalogue.groupby("label").site.unique().items():
        if len(sites) < 2:
            raise UserError(
                f"all of class {label} comes from {sites[0]}, so holding that site out leaves "
                "none to train on. Add that class from another site, or use protocol.split=patient."
            )


def assign_folds(catalogue: pd.DataFrame, split: Split, run: int) -> NDArray[np.int64]:
    """The fold that holds out each slice, or -1 for a slice that is never held out.

    Units are dealt in random order, each to the fold that has least of its classes. scikit-learn's
    StratifiedGroupKFold deals them by size, so patients of unequal size get one split in every run.
    Dealing one site after another spreads each over the folds too.
    """
    if split.kind == "official":
        return np.where(catalogue.part == "test", 0, -1)
    if split.kind == "site":
        return pd.Index(held_out_sites(catalogue)).get_indexer(catalogue.site).astype(np.int64)
    units = pd.factorize(kept_together(catalogue, split.kind))[0]
    labels = pd.factorize(catalogue.label)[0]
    counts = np.zeros((units.max() + 1, labels.max() + 1))
    np.add.at(counts, (units, labels), 1)
    shares = counts / counts.sum(0) ** 2  # so that a rare class weighs as much as a common one

    loads = np.zeros((split.folds, counts.shape[1]))
    folds = np.empty(len(counts), np.int64)
    rng = np.random.default_rng([split.seed, run])
    order = rng.permutation(len(counts))
    sites = pd.factorize(catalogue.site)[0]
    turns = rng.permutation(sites.max() + 1)[_unit_labels(sites, units).to_numpy()]
    for unit in order[np.argsort(turns[order], kind="stable")]:
        folds[unit] = np.lexsort([loads.sum(1), loads @ shares[unit]])[0]
        loads[folds[unit]] += counts[unit]
    return folds[units]


def partition(
    catalogue: pd.DataFrame, kind: str, held_out: NDArray[np.bool_], validation: float, seed: int
) -> Partition:
    """Take a share of each class's patients out of the training folds, and check the result.

    A site or an official part may share patients with another. The held-out slices are all scored,
    so such a patient's other slices are left out.
    """
    units = kept_together(catalogue, kind)
    usable = ~np.isin(units, units[held_out]) if kind in ("official", "site") else ~held_out
    if kind == "official":
        validating = usable & (catalogue.part == "validation").to_numpy()
    else:
        candidates = _unit_labels(catalogue.label.to_numpy()[usable], units[usable])
        rng = np.random.default_rng(seed)
        chosen: list[int] = []
        for _, members in candidates.groupby(candidates):
            count = max(round(validation * len(members)), int(validation > 0))
            chosen.extend(rng.permutation(members.index)[: min(count, len(members) - 1)])
        validating = np.isin(units, chosen) & usable
    training = usable & ~np.isin(units, units[validating])
    parts = Partition(*map(np.flatnonzero, (training, validating, held_out)))

    if kind == "patient" and (shared := count_shared(catalogue, parts)):
        raise UserError(
            f"{shared} patients or sets of near-duplicates lie on two sides of a saved fold, so "
            "the study's splits folder was edited or damaged. Restore it, or start another study."
        )
    untrained = sorted(set(catalogue.label) - set(catalogue.label[training]))
    if untrained and set(untrained) <= set(catalogue.label[~(training | validating | held_out)]):
        raise UserError(
            f"protocol.split={kind} leaves no {untrained[0]} to train on, since its patients are "
            "held out too. If one id stands for different people, give each an id of their own. "
            "Otherwise use protocol.split=patient."
        )
    if len(parts.test) == 0 or untrained:
        raise UserError(
            "a fold has no slices to score, or leaves a class with none to train on. "
            "Lower protocol.folds or protocol.validation, or add patients."
        )
    return parts


def count_left_out(catalogue: pd.DataFrame, split: Split) -> tuple[int, int]:
    """The patients at two sites or in two official parts, and the slices that some fit skips."""
    folds, skipped = assign_folds(catalogue, split, 0), set[int]()
    for fold in range(split.folds):
        parts = partition(catalogue, split.kind, folds == fold, 0, 0)
        skipped |= set(catalogue.index.difference(np.concatenate(list(vars(parts).values()))))
    return catalogue.group[list(skipped)].nunique(), len(skipped)


def count_shared(catalogue: pd.DataFrame, parts: Partition) -> int:
    """How many patients or sets of near-duplicates appear in more than one part."""
    sides = [set(catalogue.group.iloc[rows]) for rows in vars(parts).values()]
    return len({group for left, right in combinations(sides, 2) for group in left & right})


def permute_labels(
    labels: NDArray[np.int64], units: NDArray[np.int64], seed: int
) -> NDArray[np.int64]:
    """Give each unit the label of another, which leaves nothing true to learn."""
    own = _unit_labels(labels, units)
    if own.nunique() < len(set(labels)):
        raise UserError(
            "ablation=permuted_labels swaps whole patients' labels, and too many patients here "
            "have several. If they are different people, give their folders different names."
        )
    permuted = pd.Series(np.random.default_rng(seed).permutation(own.to_numpy()), own.index)
    return permuted.loc[units].to_numpy(np.int64, copy=True)


def _unit_labels(labels: NDArray[np.generic], units: NDArray[np.int64]) -> pd.Series:
    """Each unit's label. For one with several, the catalogue's order makes it a random draw."""
    return pd.Series(labels).groupby(units).first()
