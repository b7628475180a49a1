"""The keys of other libraries' environments."""

import mmap
import sys
from types import SimpleNamespace

import pytest
from worlds.sloppy import Yard

from rlcompose import BadInput, Generators
from rlcompose.conditions import parseCondition
from rlcompose.exec.trainPettingZoo import Condition, experiment


class Heavy(Yard):
    def __init__(self):
        super().__init__()
        self.ballast = mmap.mmap(-1, 20_000_000)
        self.ballast.write(bytes(20_000_000))


def test_instances_that_would_not_fit_are_refused_before_they_are_made(monkeypatch):
    monkeypatch.setitem(sys.modules, "heavy", SimpleNamespace(parallel_env=Heavy))
    monkeypatch.setattr("rlcompose.process.memory.freeMemory", lambda: 3e9)
    experiment.check({"env": "heavy", "numWorlds": 20})
    with pytest.raises(BadInput, match="numWorlds=500 needs .*lower numWorlds"):
        experiment.check({"env": "heavy", "numWorlds": 500})


def test_teams_are_typed_as_a_table_and_stored_runs_keep_the_former_ones(tmp_path):
    def teamsOf(settings):
        return experiment.buildWorld(Condition.fromSettings(settings), Generators(0)).teams

    typed = parseCondition(["env=classic/rps-v2", 'teams={"red":["player_1"],"blue":["player_0"]}'], tmp_path)
    assert teamsOf(typed) == {"red": [1], "blue": [0]}
    assert teamsOf(Condition.completeStored({"env": "classic/rps-v2"})) == {"player": [0, 1]}
