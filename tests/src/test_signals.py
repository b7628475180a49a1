import signal

import pytest

from rlcompose.console import Interrupted
from rlcompose.run.signals import stoppingAtOnce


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
