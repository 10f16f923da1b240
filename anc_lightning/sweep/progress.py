"""Show how far a sweep is and how long it has left: a bar in a terminal, lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_FIRST_LINE_AFTER, _LINE_EVERY = 2.0, 300.0  # seconds
_TOO_LONG = 3 * 3600


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


class SweepProgress:
    """The time left is the work left, at the rate so far."""

    def __init__(self, fits: int, work: float, suggest_quick: bool) -> None:
        self.fits, self.total, self.suggest_quick = fits, work, suggest_quick
        self.console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self.bar = Progress(
            BarColumn(20),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            disable=not self.console.is_terminal,
            refresh_per_second=2,
        )
        self._task = self.bar.add_task("starting", total=work)
        self._number, self._name, self._work = 0, "", 0.0
        self._share: float | None = None
        self._finished = self._timed = 0.0
        self._clock: float | None = None
        self._next_line = _FIRST_LINE_AFTER

    @contextmanager
    def fit(self, name: str, work: float) -> Iterator[None]:
        self._number, self._name, self._work, self._share = self._number + 1, name, work, None
        self.bar.update(self._task, description=self._position())
        started, outcome = time.monotonic(), "failed after"
        try:
            yield
            outcome = "done in"
        except BaseException as error:
            outcome = outcome if isinstance(error, Exception) else "stopped after"
            raise
        finally:
            self._finished += work
            self._share = 0.0
            left = (
                f"; {self._left_text()}"
                if outcome == "done in" and self._number < self.fits and self._timed
                else ""
            )
            self.say(f"{self._position()}: {outcome} {duration(time.monotonic() - started)}{left}")

    def update(self, share: float) -> None:
        """The present fit has done this share of its steps."""
        # A fit's first report is not timed: it includes warming up, and any resumed epochs.
        self._timed += self._work * (share - (share if self._share is None else self._share))
        self._share = share
        if self._clock is None:
            self._clock = time.monotonic()
        if not self._timed:
            return
        status = f"{self._position()}: {share:.0%}; {self._left_text()}"
        self.bar.update(
            self._task, completed=self._finished + share * self._work, description=status
        )
        if (elapsed := time.monotonic() - self._clock) >= self._next_line:
            self._next_line = elapsed + _LINE_EVERY
            if not self.console.is_terminal:
                self.say(status)
            if self.suggest_quick and self._left() > _TOO_LONG:
                self.suggest_quick = False
                self.say(
                    f"This will take about {duration(self._left())} here. "
                    "Add protocol=quick for a first answer much sooner."
                )

    def say(self, line: str) -> None:
        self.console.print(line)
        sys.stdout.flush()

    def _position(self) -> str:
        return f"[{self._number}/{self.fits}] {self._name}"

    def _left(self) -> float:
        remaining = self.total - self._finished - (self._share or 0.0) * self._work
        return max(0.0, remaining) * (time.monotonic() - (self._clock or 0.0)) / self._timed

    def _left_text(self) -> str:
        return f"about {duration(self._left())} left"
