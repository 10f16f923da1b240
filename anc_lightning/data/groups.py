"""Find the sets of slices that must never lie on both sides of a fold."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anc_lightning.data.augmented import Augmented, find_augmented
from anc_lightning.data.linkage import agglomerate
from anc_lightning.data.links import merge, same_value
from anc_lightning.data.lookalikes import comparable, likeness
from anc_lightning.data.near_duplicates import identical, near_duplicates

# Columns that tie slices and are not kept: a folder, and an examination.
TIES = ["unit", "examination"]
_LEAST_LIKENESS = 0.4  # docs/groups.md has the evidence
_FEWEST_GROUPS = 10  # look-alikes never make a group of over a tenth of the slices


def find_groups(
    catalogue: pd.DataFrame, signatures: NDArray[np.uint8], augmented: Augmented | None = None
) -> NDArray[np.int64]:
    """Number the groups that a patient, scan, file, copy or near-duplicate ties together.

    Slices of unknown origin then join their look-alikes, but never tie two known groups together.
    """
    augmented = augmented or find_augmented(catalogue, signatures)
    groups = merge(augmented.kin, identical(catalogue, signatures))
    for column in catalogue.columns.intersection(["patient", "person", "scan", "path", *TIES]):
        groups = merge(groups, same_value(catalogue[column]))
    for links in near_duplicates(signatures, groups):
        groups = merge(groups, links)

    known = ~is_inferred(catalogue)
    if not known.all() and len(rows := comparable(catalogue, signatures)) >= _FEWEST_GROUPS:
        weights = likeness(catalogue, signatures, rows)
        largest = len(catalogue) // _FEWEST_GROUPS
        groups = agglomerate(groups, rows, weights, known, _LEAST_LIKENESS, largest)
    return pd.factorize(groups)[0].astype(np.int64)


def is_inferred(catalogue: pd.DataFrame) -> NDArray[np.bool_]:
    """Which slices have neither a patient nor a scan, and so are grouped by their looks."""
    return (catalogue.filter(["patient", "scan"]) == "").all(axis=1).to_numpy()
