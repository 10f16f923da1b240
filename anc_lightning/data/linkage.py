"""Average linkage on a sparse graph, with limits that SciPy's and scikit-learn's do not offer."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from anc_lightning.data.links import merge


def agglomerate(
    groups: NDArray[np.intp],
    rows: NDArray[np.intp],
    weights: coo_array,
    known: NDArray[np.bool_],
    least: float,
    largest: int,
) -> NDArray[np.intp]:
    """Unite groups while the mean of the `weights` between their `rows` is at least `least`.

    An absent weight counts as 0, so a chain of single links soon stops. No union is larger than
    `largest`, or joins two groups that each hold a `known` row.
    """
    count = len(groups)
    while True:
        # A group goes by its first place in `rows`, which settles ties whatever its number.
        _, firsts, inverse = np.unique(groups[rows], return_index=True, return_inverse=True)
        leader = firsts[inverse]
        left, right = np.sort([leader[weights.row], leader[weights.col]], axis=0)
        apart = left != right
        pairs = left[apart], right[apart]
        weights = coo_array((weights.data[apart], pairs), weights.shape, float).tocsr().tocoo()
        left, right = weights.row, weights.col

        members = np.bincount(leader, minlength=len(rows))
        slices = np.bincount(groups)[groups[rows]]
        closed = np.bincount(groups[known], minlength=count)[groups[rows]] > 0
        means = weights.data / (2 * members[left] * members[right])  # each pair is there twice
        allowed = (slices[left] + slices[right] <= largest) & ~(closed[left] & closed[right])
        chosen = np.flatnonzero(allowed & (means >= least))
        if len(chosen) == 0:
            return groups
        chosen = chosen[np.argsort(-means[chosen], kind="stable")]
        ends = np.column_stack([left[chosen], right[chosen]])
        # Pairs that are each other's first choice share no group, so they can all unite at once.
        first_choice = np.zeros(ends.size, bool)
        first_choice[np.unique(ends, return_index=True)[1]] = True
        first, second = rows[ends[first_choice.reshape(-1, 2).all(axis=1)]].T
        groups = merge(groups, (first, second))
