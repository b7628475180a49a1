import contextlib
import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from rlcompose.learning import rounds
from rlcompose.run import prepareProcess

# Tests take the XLA path that users get, but most are too short to repay the optimising of its machine code.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
# Tests start hundreds of processes, and each would compile the package anew where this is set.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
prepareProcess(threads=1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _noDisplay(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)


@pytest.fixture(autouse=True, scope="module")
def _smallHeap():
    """Spare the garbage collector what earlier files left alive, which it would walk through at every trace."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def plainGraphs(monkeypatch):
    """Take the path of large networks, which XLA does not compile. It saves seconds in a test that traces often."""
    monkeypatch.setattr(rounds, "XLA_BELOW", 0)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on the PATH, so the page is not tested")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def noPictures(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, path, **options: Path(path).touch())


@pytest.fixture(autouse=True, scope="session")
def _awayFromTheCheckout(tmp_path_factory):
    """Keep what a command writes to the working directory out of the checkout."""
    with contextlib.chdir(tmp_path_factory.mktemp("working")):
        yield
