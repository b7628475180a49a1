"""`tf` stands for TensorFlow and loads it at its first use, so that help, refusals and evaluation never wait for it."""

import gc
import importlib
import sys
from types import ModuleType
from typing import Any

_EAGER_KERAS = "keras.src.optimizers"
"""TensorFlow imports this if it can, and with it Keras, SciPy and Matplotlib. Keras still loads at its first use."""


def _load() -> ModuleType:
    """Import TensorFlow, in about half the usual time."""
    if "tensorflow" in sys.modules or "keras" in sys.modules:
        return importlib.import_module("tensorflow")
    collects, sys.modules[_EAGER_KERAS] = gc.isenabled(), None  # type: ignore[assignment]
    gc.disable()  # all that an import makes stays alive, so looking for garbage in it is wasted
    try:
        return importlib.import_module("tensorflow")
    finally:
        del sys.modules[_EAGER_KERAS]
        if collects:
            gc.enable()


class _TensorFlow:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # tools that inspect objects ask for such names
            raise AttributeError(name)
        setattr(self, name, value := getattr(_load(), name))
        return value


tf: Any = _TensorFlow()
"""TensorFlow, which loads when it is first used."""
