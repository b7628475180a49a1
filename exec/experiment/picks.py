"""What `rlcompose train` picks for an environment: a script, a learner and settings, from its spaces and its teams."""

import json
import math
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import Choices, Recording, World
from rlcompose.errors import BadInput
from rlcompose.exec.experiment import RUNS, loadExperiment
from rlcompose.keys.parsing import SUGGESTED, mergeConditions
from rlcompose.keys.training import IN_STEPS, NoiseCondition
from rlcompose.loop.evaluation import playEpisodes
from rlcompose.run.stored import begunRun, defaultName, keptDefaults
from rlcompose.state import Generators

PICKER = "train"
"""The name of the command, which a study can give as its script."""
DEFAULT_STEPS = 200_000
PROBE_EPISODES, PROBE_STEPS = 4, 100
MOST_CHOICES = 32
"""SAC asks its critics about each of an agent's choices, so teams with more than this learn by MAPPO."""
MOST_SEEN = 6
"""With more agents than this, each critic sees only its own agent, so that a round's cost grows with their number."""
MOST_PIXELS = 500_000_000
"""In the observations of a replay. As bytes, with the next observations, that is 1 GB."""

OFF_POLICY: dict[str, Any] = {
    "numWorlds": 16,
    "layerWidth": [128, 128],
    "layerNorm": True,
    "learningRateActor": 0.002,
    "learningRateCritic": 0.002,
    "minibatchSize": 256,
    "learnInterval": 4,
    "learningStart": 2048,
    "bufferSize": 500_000,
    "nStep": 2,
    "tau": 0.02,
    "twinCritics": True,
    "actorDelay": 2,
    "firstTemperature": 0.1,
}
OF_SEVERAL = {"numWorlds": 32, "nStep": 3, "firstTemperature": 0.02}
"""What differs where several agents learn from a replay."""
OF_CONTINUOUS_TEAMS = {"nStep": 5, "valueUnit": 0.05, "firstTemperature": 0.002}
ON_POLICY = {
    "numWorlds": 4,
    "layerWidth": [64, 64],
    "learningRateActor": 0.001,
    "learningRateCritic": 0.002,
    "minibatchSize": 256,
    "learnInterval": 1024,
    "numPasses": 8,
    "entropyWeight": 0.003,
}


@dataclass(frozen=True)
class Picks:
    """The settings that are `picked` for a script, and those that the user has `given`, which win."""

    script: str
    picked: Mapping[str, Any]
    given: Mapping[str, Any]
    about: str
    """What the picks rest on, in words."""

    @property
    def _inForce(self) -> dict[str, Any]:
        """Leave out the picks that the user has overridden, also where they count in episodes in place of steps."""
        overridden = {*self.given, *(inSteps for key, inSteps in IN_STEPS.items() if key in self.given)}
        overridden |= {"maxSteps", *IN_STEPS.values()} if "maxEpisode" in self.given else set()
        overridden |= {"keepBest"} if str(self.given.get("evaluateEvery")) == "0" else set()
        return {key: value for key, value in self.picked.items() if key not in overridden}

    @property
    def settings(self) -> dict[str, Any]:
        """All that the script is run with. As with a shipped condition, a pick that would do nothing is let be."""
        return mergeConditions([self._inForce | {SUGGESTED: self.picked}, self.given])

    def defaultFolder(self) -> Path:
        """Name the run after the env and the keys that the user has moved from what would be picked."""
        Condition = loadExperiment(self.script).Condition
        usual = Condition.defaults(self.settings) | {"env": None} | dict(self.picked)
        condition = Condition.fromSettings(self.settings)
        usual |= {key: value for key, value in condition.identity().items() if key not in self.given}
        return Path(RUNS, defaultName(PICKER, condition, usual))

    def keptIn(self, folders: Iterable[Path | str]) -> "Picks":
        """Take the picks that a run in one of some folders began under, so that it goes on after an upgrade."""
        for folder in map(Path, folders):
            stored = begunRun(folder)
            if stored and stored["experiment"] == self.script and "learner" in stored["settings"].get(SUGGESTED, {}):
                theirs = replace(self, picked=stored["settings"][SUGGESTED])
                kept = keptDefaults(folder, loadExperiment(self.script).Condition, theirs.settings)
                return replace(self, picked={**theirs.picked, **kept})
        return self

    def describe(self) -> str:
        """Tell the user what was picked, in the form in which they would override it."""

        def spell(value: Any) -> str:
            if isinstance(value, list) and value:
                return ",".join(map(spell, value))
            return value if isinstance(value, str) else json.dumps(value)

        keys = " ".join(f"{key}={spell(value)}" for key, value in self._inForce.items())
        return f"{self.about}\nPicked for {self.script}, and yours to override:\n" + textwrap.fill(
            keys, 118, initial_indent="  ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )


def _randomPlay(world: World) -> Recording:
    rng = np.random.default_rng(0)
    return playEpisodes(
        world,
        [],
        world.matchups["random"],
        min(PROBE_EPISODES, world.maxWorlds or PROBE_EPISODES),
        rng,
        True,
        PROBE_STEPS,
    )


def _teamsThatCanShare(world: World, played: Recording) -> list[str]:
    """Name the teams whose members see and act alike, unless two of them always see the very same.

    One network could never give those two different roles.
    """
    seen, teams = world.observe(played.states.reshape(-1, played.states.shape[-1])), []
    for team, members in world.teams.items():
        kinds = {(world.observationSizes[agent], world.actionSpaces[agent]) for agent in members}
        if len(kinds) == 1 < len(members) == len({np.asarray(seen[agent]).tobytes() for agent in members}):
            teams.append(team)
    return teams


def _ofRun(world: World) -> dict[str, Any]:
    """The final evaluation plays about 50,000 steps, in 50 to 500 episodes, and each validation a fifth of them."""
    numEpisodes = min(max(1000 // world.maxTimeStep * 50, 50), 500)
    every = min(max(20 * world.maxTimeStep, 2000), 10_000) if len(world.actionSpaces) == 1 else 20_000
    inSteps = {"maxSteps": DEFAULT_STEPS, "logSteps": 2000, "evaluateSteps": every, "saveSteps": every}
    return inSteps | {"evaluationEpisodes": numEpisodes}


def _learnerFor(world: World, isAlone: bool) -> str:
    """One agent that chooses learns soonest by PPO. A team's steps cost more, and repay a replay."""
    mostChoices = max(len(own.low) * isinstance(own, Choices) for own in world.actionSpaces)
    if isAlone:
        return "ppo" if mostChoices else "sac"
    return "mappo" if mostChoices > MOST_CHOICES else "masac"


def _ofLearner(world: World, hasReplay: bool) -> dict[str, Any]:
    """The discount looks ahead by 0.4 of an episode, and by 10 steps at the least."""
    gamma, numAgents = round(max(1 - 2.5 / world.maxTimeStep, 0.9), 3), len(world.actionSpaces)
    if not hasReplay:
        return ON_POLICY | {"gamma": min(gamma, 0.995)}
    picked = OFF_POLICY | {"gamma": min(gamma, 0.99)}
    if numPixels := sum(math.prod(image.shape) for images in world.images.values() for image in images):
        picked |= {"bufferSize": min(picked["bufferSize"], MOST_PIXELS // numPixels), "minibatchSize": 64}
    if numAgents > 1:
        picked |= OF_SEVERAL | {"learnInterval": 4 * 2 ** math.ceil(math.log2(numAgents))}
    if len(choices := [own for own in world.actionSpaces if isinstance(own, Choices)]) == numAgents:
        picked["targetEntropy"] = round(0.1 * min(sum(map(math.log, own.sizes)) for own in choices), 3)
    elif numAgents == 1:
        picked["targetEntropy"] = -min(len(world.actionSpaces[0].low), 2)
    elif not choices:
        picked |= OF_CONTINUOUS_TEAMS
    return picked


def _ofTeams(world: World, given: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """Pick who shares weights and what critics see, unless the user arranges the teams. Tell whether all cooperate."""
    if len(world.actionSpaces) == 1:
        return {}, True
    played, picked = _randomPlay(world), {}
    if not given.keys() & {"ensemble", "inferPolicies", "pooledCritic", "frozenTeam", "poolTeam"}:
        picked["shareWeights"] = _teamsThatCanShare(world, played)
        picked["localCritic"] = list(world.teams) * (len(world.actionSpaces) > MOST_SEEN)
    arePaidAlike = np.ptp(played.rewards) and (played.rewards == played.rewards[..., :1]).all()
    return {key: teams for key, teams in picked.items() if teams}, bool(len(world.teams) == 1 or arePaidAlike)


def _describe(env: str, world: World) -> str:
    kinds = dict.fromkeys("discrete" if isinstance(own, Choices) else "continuous" for own in world.actionSpaces)
    teams = ", ".join(f"{len(members)} in {team}" for team, members in world.teams.items())
    who = "one agent" if len(world.actionSpaces) == 1 else f"{len(world.actionSpaces)} agents ({teams})"
    return f"{env} has {who}, {' and '.join(kinds)} actions, and episodes of up to {world.maxTimeStep:,} steps."


def pickFor(given: Mapping[str, Any]) -> Picks:
    """Build the environment that some settings name, and pick all that they leave open."""
    from rlcompose.environment.external.worlds import hasOneAgent  # late, to keep --help quick
    from rlcompose.exec.settings.env import ParallelEnvCondition

    if not (isinstance(env := given.get("env"), str) and env):
        raise BadInput("name an environment, as in env=CartPole-v1 or env=sisl/multiwalker-v10")
    arguments = ParallelEnvCondition.fromSettings({"envArguments": given.get("envArguments", {})}).envArguments
    script = "trainDDPG" if hasOneAgent(env, arguments) else "trainPettingZoo"
    experiment = loadExperiment(script)
    ofEnv = {"env", *ParallelEnvCondition.model_fields} - {"keepBest", "sampleChoices", *NoiseCondition.model_fields}
    plain = experiment.Condition.fromSettings({key: given[key] for key in given if key in ofEnv})
    world = experiment.buildWorld(plain, Generators(0))
    picked: dict[str, Any] = {"learner": _learnerFor(world, script == "trainDDPG")}
    (ofTeams, cooperate), about = _ofTeams(world, given), _describe(env, world)
    for algorithm in (own for own in plain.algorithms if own.name == given.get("learner", picked["learner"])):
        usual = _ofLearner(world, algorithm.hasReplay)
        picked |= {key: usual[key] for key in usual if key in (*algorithm.keys, "numWorlds")}
        ofTeams = {key: teams for key, teams in ofTeams.items() if key not in algorithm.lacks}
    picked |= ofTeams | _ofRun(world)
    if not cooperate:
        about += "\nIts teams are paid apart, so no one return says which policies are best, and the last are kept."
    elif any(isinstance(own, Choices) for own in world.actionSpaces):
        picked["sampleChoices"] = False
    return Picks(script, picked | {"keepBest": cooperate}, given, about)
