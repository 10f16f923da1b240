"""End a command on Ctrl-C or SIGTERM with the signal's status, whatever is running."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(BaseException):
    """Not an Exception, which Hydra would take for one failed job, nor a KeyboardInterrupt or a
    SystemExit, which Lightning turns into a banner or, after SIGTERM, into status 0."""


@contextmanager
def exit_on_signals() -> Iterator[None]:
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise Interrupted

    previous = {
        number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    except BaseException:
        # A library may have wrapped the interruption in an error of its own.
        if not received:
            raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        print(
            "Interrupted. Finished fits are kept: run the same command to go on.", file=sys.stderr
        )
        sys.exit(128 + received[0])
