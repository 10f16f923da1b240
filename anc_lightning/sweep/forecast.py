"""Tell the time that a sweep has left, from each method's own pace."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable


class Forecast:
    """`fits` gives each fit's kind and work. Work stands in for time until a kind is timed."""

    def __init__(self, fits: Iterable[tuple[Hashable, float]], at_once: int = 1) -> None:
        listed = list(fits)
        self.fits_left = Counter(kind for kind, _ in listed)
        self._work, self._at_once = dict(listed), at_once
        self._seconds: dict[Hashable, float] = defaultdict(float)
        self._timed: dict[Hashable, float] = defaultdict(float)  # in fits

    def add(self, kind: Hashable, seconds: float, share: float) -> None:
        """This share of a fit took so long."""
        self._seconds[kind] += seconds
        self._timed[kind] += share

    def seconds_left(self, present: Hashable = None, share: float = 0.0) -> float | None:
        """`share` of a fit of the `present` kind is done. None if it is too early to say."""
        each = {kind: self._seconds[kind] / fits for kind, fits in self._timed.items() if fits}
        untimed = sum(
            self._work[kind] * n for kind, n in self.fits_left.items() if kind not in each
        )
        left = sum(each[kind] * (self.fits_left[kind] - share * (kind == present)) for kind in each)
        if untimed:
            if not (networks := [kind for kind in each if self._work[kind]]):
                return None
            seconds = sum(each[kind] for kind in networks)
            left += untimed * seconds / sum(self._work[kind] for kind in networks)
        return left / max(1, min(self._at_once, self.fits_left.total())) if each else None
