"""Tell from their positions which DICOM files make one pass through a patient."""

from collections.abc import Sequence

import numpy as np

from anc_lightning.data.readers.headers import Header

_FEWEST = 4  # slices; fewer may be evenly spaced by chance
_MOST = 0.8  # of the whole stretch, which each pass must cover
_SLACK = 0.05  # of a step, for rounded positions


def is_stack(headers: Sequence[Header]) -> bool:
    """Whether the files are single slices, evenly spaced, in any order."""
    positions = _positions(headers)
    return positions is not None and _is_even(sorted(positions))


def passes(headers: Sequence[Header]) -> list[list[int]]:
    """The files of each pass over the same stretch. In doubt, all are one pass."""
    whole = [list(range(len(headers)))]
    if (positions := _positions(headers)) is None:
        return whole
    runs: list[list[int]] = [[]]
    for file in sorted(whole[0], key=lambda n: (headers[n].acquisition, headers[n].instance)):
        last = [positions[n] for n in runs[-1][-2:]]
        if len(last) == 2 and (positions[file] - last[1]) * (last[1] - last[0]) <= 0:
            runs.append([])  # the table stopped, or went back
        runs[-1].append(file)
    stretches = [[positions[n] for n in run] for run in runs]
    if not all(map(_is_even, stretches)):
        return whole
    # A chest and an abdomen may overlap, and neither can stand for the other.
    return runs if min(map(np.ptp, stretches)) >= _MOST * np.ptp(positions) else whole


def _positions(headers: Sequence[Header]) -> list[float] | None:
    is_known = all(len(header.positions) == 1 for header in headers)
    return [header.positions[0] for header in headers] if is_known else None


def _is_even(positions: Sequence[float]) -> bool:
    """A few slices may be missing, but none may be there twice."""
    steps = np.abs(np.diff(positions))
    if len(positions) < _FEWEST or not steps.all():
        return False
    usual = np.median(steps)
    return bool((np.abs(steps - usual) <= _SLACK * usual).mean() >= 0.8)
