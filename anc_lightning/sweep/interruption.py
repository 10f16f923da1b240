"""End a command on Ctrl-C or SIGTERM with the signal's status, whatever is running."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MESSAGE = "Interrupted. Finished fits are kept: run the same command to go on."
_GRACE_SECONDS = 10


class Interrupted(BaseException):
    """Not an Exception, which Hydra would take for one failed job, nor a KeyboardInterrupt or a
    SystemExit, which Lightning turns into a banner or, after SIGTERM, into status 0."""


@contextmanager
def exit_on_signals() -> Iterator[None]:
    received: list[int] = []

    def leave() -> None:
        try:
            print(_MESSAGE, file=sys.stderr, flush=True)
        finally:
            os._exit(128 + received[0])

    # An exception is lost in a destructor or a bare except, and a clean-up can hang.
    deadline = threading.Timer(_GRACE_SECONDS, leave)

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            deadline.start()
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
        deadline.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        print(_MESSAGE, file=sys.stderr)
        sys.exit(128 + received[0])
