"""What tests of studies share."""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest

from rlcompose.exec.experiment import loadExperiment
from rlcompose.study import local
from rlcompose.study.folder import TETHER

BASE = {"maxEpisode": 300, "numWorlds": 2, "evaluationEpisodes": 1, "logEvery": 10}
OUT = Path("trainedModels/study")


@pytest.fixture(autouse=True)
def workInScratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine/near").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("tinyScript.py"), "mine/tiny.py")
    Path("mine/near/__init__.py").touch()
    Path("mine/near/size.py").write_text("SIZE = 1\n")
    Path("gate").mkdir()
    yield
    for name in ("near", "near.size"):
        sys.modules.pop(name, None)


def writeStudy(base=(), **keys):
    Path("mine/study.json").write_text(json.dumps({"script": "tiny.py", "base": BASE | dict(base)} | keys))
    return "mine/study.json"


class RunInProcess:
    """Stands for a run's process, without the start of a Python."""

    def __init__(self, command, folder, log):
        log.parent.mkdir(exist_ok=True)
        with mock.patch.dict(os.environ, {TETHER: ""}):
            try:
                words = [json.dumps(command.settings), f"--out={folder}", *command.flags]
                self._status = loadExperiment(command.script).main(words)
            except ZeroDivisionError:
                self._status = 1
        if self._status > 128:
            raise KeyboardInterrupt

    def hasEnded(self):
        return True

    def kill(self):
        pass

    def error(self):
        return f"exit status {self._status}" if self._status else None


@pytest.fixture
def inProcess(monkeypatch):
    monkeypatch.setattr(local, "RunProcess", RunInProcess)
    monkeypatch.setattr(local, "SECONDS_BETWEEN_LOOKS", 0)
