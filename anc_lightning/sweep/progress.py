"""Show how far a sweep is and how long it has left: a bar in a terminal, lines in a log."""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from anc_lightning.sweep.forecast import Forecast

_FIRST_LINE_AFTER, _LINE_EVERY = 2.0, 300.0  # seconds
_TOO_LONG = 3 * 3600


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


class SweepProgress:
    def __init__(self, forecast: Forecast, suggest_quick: bool, quiet: bool = False) -> None:
        self.forecast, self.suggest_quick = forecast, suggest_quick
        self.console = Console(
            highlight=False, markup=False, emoji=False, soft_wrap=True, quiet=quiet
        )
        self.bar = Progress(
            BarColumn(20),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            disable=quiet or not self.console.is_terminal,
            refresh_per_second=2,
        )
        self._fits, self._ended = forecast.fits_left.total(), 0
        self._task = self.bar.add_task("starting", total=self._fits)
        self._name, self._share, self._clock = "", 0.0, 0.0
        self._kind: Hashable = None
        self._next_line: float | None = None

    @contextmanager
    def fit(self, name: str, kind: Hashable) -> Iterator[None]:
        """A fit that runs in this process, and may call `update`."""
        self._name, self._kind, self._share = name, kind, 0.0
        self.bar.update(self._task, description=self._position(name))
        started = self._clock = time.monotonic()
        outcome = "failed"
        try:
            yield
            outcome = "done"
            self._time(1.0)
        except BaseException as error:
            outcome = outcome if isinstance(error, Exception) else "stopped"
            raise
        finally:
            self.end(name, kind, outcome, time.monotonic() - started)

    def end(self, name: str, kind: Hashable, outcome: str, seconds: float | None = None) -> None:
        """A fit is over, wherever it ran."""
        line = f"{self._position(name)}: {outcome}"
        self._ended, self._share = self._ended + 1, 0.0
        self.forecast.fits_left[kind] -= 1
        if seconds is not None:
            line += f" {'in' if outcome == 'done' else 'after'} {duration(seconds)}"
        if outcome == "done" and self._ended < self._fits and (left := self._left()) is not None:
            line += f"; about {duration(left)} left"
        self.bar.update(self._task, completed=self._ended, description=line)
        self.console.print(line)

    def update(self, share: float) -> None:
        """The present fit has done this share of its steps."""
        now = time.monotonic()
        if not self._share:  # a first report includes warming up, and any resumed epochs
            self._share, self._clock = share, now
            self._next_line = self._next_line or now + _FIRST_LINE_AFTER
            return
        self._time(share)
        left = self._left() or 0.0
        status = f"{self._position(self._name)}: {share:.0%}; about {duration(left)} left"
        self.bar.update(self._task, completed=self._ended + share, description=status)
        if now >= (self._next_line or 0.0):
            self._next_line = now + _LINE_EVERY
            if not self.console.is_terminal:
                self.console.print(status)
            if self.suggest_quick and left > _TOO_LONG:
                self.suggest_quick = False
                self.console.print(
                    f"This will take about {duration(left)} here. "
                    "Add protocol=quick for a first answer much sooner."
                )

    def _time(self, share: float) -> None:
        now = time.monotonic()
        self.forecast.add(self._kind, now - self._clock, share - self._share)
        self._share, self._clock = share, now

    def _left(self) -> float | None:
        return self.forecast.seconds_left(self._kind, self._share)

    def _position(self, name: str) -> str:
        return f"[{self._ended + 1}/{self._fits}] {name}"
