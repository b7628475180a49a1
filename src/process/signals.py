"""Stopping on Ctrl-C and SIGTERM: at once, or, while training, at the next moment fit for a checkpoint."""

import _thread
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 8
"""How long a batch may run on after a signal. Then it is dropped, and the last checkpoint stands."""
RESUMABLE = "stopped; the same command goes on from the last checkpoint"


class Interrupted(KeyboardInterrupt):
    """A signal has stopped the work."""

    def __init__(self, signalNumber: int, message: str = "stopped") -> None:
        super().__init__(message)
        self.signalNumber = signalNumber


@contextmanager
def handlingSignals(handle: Callable[[int], object]) -> Iterator[None]:
    """Give Ctrl-C and SIGTERM to `handle` for a while. Only the main thread can."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda number, frame: handle(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _isTensorFlowLoading() -> bool:
    return getattr(getattr(sys.modules.get("tensorflow"), "__spec__", None), "_initializing", False)


@contextmanager
def stoppingAtOnce(message: str = RESUMABLE) -> Iterator[None]:
    """Stop on a signal, and report it as that even where a library that was loading turns it into its own error.

    While TensorFlow loads the signal waits, since an exception in its native modules can abort the process.
    """
    heard: list[int] = []

    def hear(signalNumber: int) -> None:
        heard.append(signalNumber)
        if not _isTensorFlowLoading():
            raise Interrupted(signalNumber, message)
        threading.Timer(0.05, _thread.interrupt_main, [signalNumber]).start()

    try:
        with handlingSignals(hear):
            yield
    except Exception:
        if heard:
            raise Interrupted(heard[0], message) from None
        raise


class StopRequest:
    """Notes the first signal. A second one, or the end of our patience, stops at once."""

    def __init__(self) -> None:
        self.signalNumber: int | None = None
        self._timer = threading.Timer(PATIENCE_SECONDS, _thread.interrupt_main)
        self._timer.daemon = True

    def __call__(self, signalNumber: int) -> None:
        if self.signalNumber is not None:
            raise Interrupted(self.signalNumber, RESUMABLE)
        self.signalNumber = signalNumber
        self._timer.start()

    def close(self) -> None:
        """Lift the deadline: the batch has ended."""
        self._timer.cancel()
