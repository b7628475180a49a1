"""A finished result stays whole while its run is extended, and gives way to the longer one only when that has ended.

Meanwhile the run writes its settings, metrics, policies and episodes in `extension/`. It has one checkpoint throughout.
"""

import shutil
from functools import partial
from pathlib import Path

from rlcompose.storage.files import filesOf, onceFree, writing

EXTENSION = "extension"
SUMMARY = "summary.json"
PICTURES = ("learningCurve.png", "demo.gif")


def workFolder(run: Path) -> Path:
    """Name the folder in which a run that trains now writes its results."""
    return run / EXTENSION if (run / SUMMARY).exists() else run


def replaceResult(run: Path) -> None:
    """Put a finished extension's files in the earlier result's place. While they are mixed, the run has no summary."""
    with writing(run):
        for name in (*PICTURES, SUMMARY):  # a viewer that holds a picture leaves the earlier result whole
            onceFree(run / name, partial((run / name).unlink, missing_ok=True))
        for place, file in sorted(filesOf(run / EXTENSION).items(), key=lambda pair: pair[0] == Path(SUMMARY)):
            (run / place).parent.mkdir(exist_ok=True)
            onceFree(run / place, partial(file.replace, run / place))
        shutil.rmtree(run / EXTENSION)
