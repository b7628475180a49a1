import signal
import sys
import time
from types import SimpleNamespace

import pytest

from rlcompose.process.signals import Interrupted, stoppingAtOnce


def test_a_signal_that_a_library_turns_into_its_own_error_is_still_a_stop():
    def load():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError("failed to load the native runtime") from None

    with pytest.raises(Interrupted) as stop, stoppingAtOnce():
        load()
    assert stop.value.signalNumber == signal.SIGTERM
    with pytest.raises(ImportError), stoppingAtOnce():
        raise ImportError


def test_a_signal_waits_until_tensorflow_has_loaded(monkeypatch):
    spec = SimpleNamespace(_initializing=True)
    monkeypatch.setitem(sys.modules, "tensorflow", SimpleNamespace(__spec__=spec))

    def loadAndGoOn():
        signal.raise_signal(signal.SIGTERM)
        spec._initializing = False
        for _ in range(1000):
            time.sleep(0.01)

    with pytest.raises(Interrupted) as stop, stoppingAtOnce():
        loadAndGoOn()
    assert (stop.value.signalNumber, spec._initializing) == (signal.SIGTERM, False)
