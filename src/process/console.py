"""How scripts talk: results on stdout, everything else on stderr, and errors as one plain message."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from rlcompose.errors import BadInput, RunFailed


class Interrupted(KeyboardInterrupt):
    """A signal has stopped the work."""

    def __init__(self, signalNumber: int, message: str = "stopped") -> None:
        super().__init__(message)
        self.signalNumber = signalNumber


def say(message: str) -> None:
    """Tell the user something. A log on a full disk must not stop a run from saving itself."""
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def reportErrors(work: Callable[[], object]) -> int:
    """Do a script's work and give its exit status: 2 for bad input, 1 for a failure, 128 + the signal for a stop."""
    try:
        work()
    except (BadInput, RunFailed) as error:
        say(f"error: {error}")
        return 2 if isinstance(error, BadInput) else 1
    except KeyboardInterrupt as interrupt:
        say(str(interrupt) or "stopped")
        return 128 + getattr(interrupt, "signalNumber", signal.SIGINT)
    except BrokenPipeError:  # a reader such as `head` has seen enough; keep the flush at exit from complaining too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        say(f"error: {error.filename}: {error.strerror}")
        return 1
    return 0


class Parser(argparse.ArgumentParser):
    """A parser whose complaints are one line, and whose help keeps its line breaks."""

    def __init__(self, description: str | None, epilog: str | None = None) -> None:
        super().__init__(description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see --help\n")
