"""Choosing an algorithm for each team, among those that a script offers."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, JsonValue, PrivateAttr, model_validator
from pydantic_core import to_jsonable_python

from rlcompose.algorithms import ddpg, happo, ppo, qmix, sac
from rlcompose.buffers.leavers import CreditLeavers
from rlcompose.buffers.miniBatch import Layout
from rlcompose.buffers.packing import Packing, byteColumns
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.keys.base import INPUT_FILE, UNLISTED, Formerly, OnlyWith, Presets
from rlcompose.keys.learners import LearnerSettings, ReplaySettings, TeamReplaySettings
from rlcompose.keys.parsing import readText
from rlcompose.learning.algorithm import Algorithm
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.starting import startFrom
from rlcompose.process.console import say
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.storage.networks import findNetworks, readNetworks

RATES = ("learningRateActor", "learningRateCritic")
"""The keys in which teams can differ and yet share a buffer and a round."""
OF_ALL_TEAMS = ("pooledCritic", "inferPolicies")


def _asTable(value: Any) -> Any:
    return readText(value, "the value") if isinstance(value, str) and value.lstrip().startswith("{") else value


def defaultsOf(algorithms: Sequence[Algorithm]) -> Presets:
    """Give the `presets` by which each algorithm moves its defaults."""
    return {"learner": {algorithm.name: algorithm.defaults for algorithm in algorithms}}


class LearnerCondition(LearnerSettings):
    """The keys that choose among a script's `algorithms`. A subclass inherits the `Settings` of each of them."""

    helpHeading = "Teams, and starting from another run"

    algorithms: ClassVar[Sequence[Algorithm]] = ()

    learner: str | dict[str, str] = ""
    """The algorithm, or one for each team, as in {"wolves":"mappo","sheep":"maddpg"}. Each has defaults of its
    own."""
    teamSettings: dict[str, dict[str, JsonValue]] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Settings of the learner that differ for a team, as in {"sheep":{"learningRateActor":0.001}}."""
    startFrom: Annotated[str | None, INPUT_FILE, AfterValidator(lambda run: run and str(findNetworks(run)))] = None
    """A run folder whose networks and normalisation this run starts from."""
    startTeams: Annotated[tuple[str, ...], OnlyWith("startFrom")] = ()
    """The teams that start from it; by default all that learn."""
    startCritics: Annotated[bool, OnlyWith("startFrom")] = True
    """False takes only its actors, as a start under another algorithm or number of agents needs."""
    creditLeavers: Annotated[bool, Formerly(False), UNLISTED] = True
    """False in a run that began when agents were not credited for what they were paid after they had left."""

    _ofTeams: dict[str, dict[str, Any]] = PrivateAttr(default_factory=dict)

    @classmethod
    def offering(cls, algorithm: Algorithm) -> type[Self]:
        """Give this condition with the keys of one more algorithm, which is then the default."""
        restated = vars(algorithm.Settings).get("__annotations__", {}).keys() & cls.model_fields.keys()
        moved = {key: algorithm.Settings.model_fields[key].default for key in restated} | dict(algorithm.defaults)
        presets = dict(cls._presetsInForce())
        presets["learner"] = {**presets.get("learner", {}), algorithm.name: moved}
        algorithms = [*(own for own in cls.algorithms if own.name != algorithm.name), algorithm]
        members = {"algorithms": algorithms, "presets": presets, "learner": algorithm.name}
        members |= {"__annotations__": {"learner": str | dict[str, str]}, "__module__": algorithm.Settings.__module__}
        bases = (cls,) if issubclass(cls, algorithm.Settings) else (cls, algorithm.Settings)
        return type(cls.__name__, bases, members)

    @classmethod
    def _named(cls, name: object) -> Algorithm:
        if not (found := [algorithm for algorithm in cls.algorithms if algorithm.name == name]):
            raise BadInput(f"learner={str(name)[:80]}: choose from {', '.join(own.name for own in cls.algorithms)}")
        return found[0]

    @classmethod
    def _withTeamDefaults(cls, settings: Mapping[str, Any]) -> Any:
        """Give `teamSettings` with the defaults that each team's algorithm moves, but for the keys that are set."""
        learners, given = _asTable(settings.get("learner")), _asTable(settings.get("teamSettings", {}))
        if not (isinstance(learners, Mapping) and isinstance(given, Mapping)):
            return given
        ofTeams = dict(given)
        for team, name in learners.items():
            keys, moved = cls._named(name).keys, cls._presetsInForce().get("learner", {}).get(name, {})
            if isinstance(own := given.get(team, {}), Mapping):
                ofTeams[team] = (
                    to_jsonable_python({k: moved[k] for k in moved if k in keys and k not in settings}) | own
                )
        return {team: own for team, own in ofTeams.items() if own != {} or team in given}

    @model_validator(mode="before")
    @classmethod
    def _readTeams(cls, settings: Any) -> Any:
        if not isinstance(settings, Mapping) or "learner" not in settings:
            return settings
        return {**settings, "learner": _asTable(settings["learner"]), "teamSettings": cls._withTeamDefaults(settings)}

    @classmethod
    def defaults(cls, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        defaults = super().defaults(settings)
        moved = {
            key: own for key, own in (settings or {}).items() if key != "teamSettings" and own != defaults.get(key)
        }
        return defaults | {"teamSettings": cls._withTeamDefaults(moved)}

    def _isOn(self, key: str) -> bool:
        return super()._isOn(key) or any(own.get(key) for own in self.teamSettings.values())

    @model_validator(mode="after")
    def _checkEachTeam(self) -> Self:
        learners = self.learner if isinstance(self.learner, dict) else {}
        usual = self.algorithm
        for team in (*learners, *self.teamSettings):
            try:
                self._ofTeams[team] = self._keysOf(
                    self._named(learners.get(team, usual.name)), self.teamSettings.get(team, {})
                )
            except BadInput as error:
                raise ValueError(f"for {team}, {error}") from None
        return self

    def _keysOf(self, algorithm: Algorithm, given: Mapping[str, Any]) -> dict[str, Any]:
        """Check a team's settings as a condition of their own, and give the values in which that may differ."""
        if foreign := [key for key in given if key not in algorithm.keys or key in OF_ALL_TEAMS]:
            raise BadInput(f"{foreign[0][:80]} is no key that {algorithm.name} has for one team")
        settings = self.settings() | dict(given) | {"learner": algorithm.name, "teamSettings": {}}
        unused = self._ofAnyAlgorithm() - {*algorithm.keys}
        unused |= {key for key, mark in self._marked(OnlyWith).items() if not settings[mark.key] and key not in given}
        checked = self.fromSettings({key: settings[key] for key in settings if key not in unused})
        return {key: getattr(checked, key) for key in ("learner", "teamSettings", *given, *unused)}

    @classmethod
    def _ofAnyAlgorithm(cls) -> set[str]:
        return {key for algorithm in cls.algorithms for key in algorithm.keys if key in cls.model_fields}

    @property
    def algorithm(self) -> Algorithm:
        """The algorithm of all teams that `learner` does not name."""
        return self._named(
            self.learner if isinstance(self.learner, str) else type(self).model_fields["learner"].default
        )

    @property
    def family(self) -> str:
        """What the algorithm's critics have in common with those of others."""
        return self.algorithm.family or self.algorithm.name

    def ofTeam(self, team: str) -> Self:
        """Give the settings of one team, whose `learner` is the name of its algorithm."""
        if not self.teamSettings and isinstance(self.learner, str):
            return self
        own = self.model_copy(update=self._ofTeams.get(team, {"learner": self.algorithm.name, "teamSettings": {}}))
        own._ofTeams = {}
        return own

    def variants(self) -> list[Self]:
        return [self, *map(self.ofTeam, self._ofTeams)]

    def groups(self, world: World) -> list[tuple[Self, list[str]]]:
        """Give the settings and the teams of each learner. Teams share one if they differ in their rates at most."""
        groups: dict[str, tuple[Self, list[str]]] = {}
        for team in filter(self.learns, world.teams):
            values = vars(own := self.ofTeam(team))
            deciding = [values.get(key) for key in own.algorithm.keys if key not in RATES]
            groups.setdefault(repr([own.algorithm.name, deciding]), (own, []))[1].append(team)
        return list(groups.values())

    @property
    def _replay(self) -> ReplaySettings | None:
        """These settings, if the algorithm learns from a replay."""
        return self if isinstance(self, ReplaySettings) and self.algorithm.hasReplay else None

    def needsWholeBatches(self, world: World) -> bool:
        """Tell whether the episodes of a batch must begin and end together."""
        return any(own.memory or not own.algorithm.hasReplay for own, _ in self.groups(world))

    def _rowsKept(self, world: World) -> tuple[int, int]:
        """Give the most steps that one learner holds, and their bytes."""
        replay, cut = self._replay, self.cutIntoRuns(world)
        most = replay.bufferSize if replay else self.learnInterval + self.numWorlds * world.maxTimeStep
        rows = min(most, self.mostSteps(world))
        layout = _layoutOf(world)
        bytesInRow = Packing(layout.width, byteColumns(world.images, layout) if replay else ()).bytesInRow
        return rows, rows * bytesInRow * (cut.length if cut else 1) // (cut.numCounted if cut else 1)

    def replayBytes(self, world: World) -> int:
        return sum(own._rowsKept(world)[1] for own, _ in self.groups(world))

    def memoryNeeded(self, world: World) -> int:
        width, numAgents, needed = _layoutOf(world).width, len(world.actionSpaces), 0
        for own, teams in self.groups(world):
            isPooled = isinstance(own, TeamReplaySettings) and own.pooledCritic
            widths = [width // 2 // (numAgents if isPooled else 1), *own.layerWidth]
            numWeights = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
            ofAgent = 8 * numWeights + 2 * own.minibatchSize * sum(widths)
            needed += own._rowsKept(world)[1] + 4 * ofAgent * sum(len(world.teams[team]) for team in teams)
        return needed + 8 * min(self.numWorlds * world.maxTimeStep, self.mostSteps(world)) * width

    def checkAgainst(self, world: World) -> None:
        named = {"learner": list(self.learner) if isinstance(self.learner, dict) else []}
        named |= {"teamSettings": list(self.teamSettings), "startTeams": list(self.startTeams)}
        for key, teams in named.items():
            for team in teams:
                if team not in world.teams:
                    raise BadInput(f"{key}: there is no team {team!r}; the teams are {', '.join(world.teams)}")
                if not self.learns(team):
                    raise BadInput(f"{key} would do nothing for {team}, who do not learn")
        groups = self.groups(world)
        self._refuseUnowned([team for _, teams in groups for team in teams])
        for own, teams in groups:
            own._checkLearner(world, [agent for team in teams for agent in world.teams[team]])
        what = f"a run that keeps {max((own._rowsKept(world)[0] for own, _ in groups), default=0):,} steps"
        checkFitsInMemory(self.memoryNeeded(world), what, "lower bufferSize, layerWidth or numWorlds")
        if self.startFrom:
            readNetworks(self.startFrom)

    def _refuseUnowned(self, teams: Sequence[str]) -> None:
        """Refuse the keys that no learning team's algorithm has, and those that all which have them override."""
        algorithms = {team: self.ofTeam(team).algorithm for team in teams}
        owners = {
            key: [team for team in teams if key in algorithms[team].keys] for key in sorted(self._ofAnyAlgorithm())
        }
        names = " or ".join(sorted({algorithm.name for algorithm in algorithms.values()}))
        self.refuseUnused([key for key in owners if not owners[key]], f"with learner={names}", isNew=True)
        overridden = [key for key in owners if all(key in self.teamSettings.get(team, {}) for team in owners[key])]
        self.refuseUnused(
            overridden, "here, since teamSettings has another value for every team that uses it", isNew=True
        )

    def _checkLearner(self, world: World, agents: Sequence[int]) -> None:
        self.algorithm.check(self, [world.actionSpaces[agent] for agent in agents])
        if (replay := self._replay) and replay.minibatchSize > replay.bufferSize:
            raise BadInput(f"minibatchSize={self.minibatchSize} is more than bufferSize={replay.bufferSize} holds")
        self.warnIfOverBy(replay.firstLearningStep(world.maxTimeStep) if replay else self.learnInterval - 1, world)

    def prepare(self, learner: LearnerOf, world: World, isResumed: bool) -> LearnerOf:
        teams = {team: world.teams[team] for team in self.startTeams or filter(self.learns, world.teams)}
        source, leftOut = self.startFrom, [] if self.startCritics else ["critic"]
        if source and not learner.reusable:
            raise BadInput("startFrom would do nothing here: this script's learner has no `reusable` parts")
        if source and not isResumed:
            try:
                lacking = startFrom(learner.reusable, readNetworks(source), teams, leftOut)
            except BadInput as error:
                raise BadInput(f"startFrom={source}: {error}") from None
            if lacking:
                say(f"{source} does not hold each agent's {' and '.join(sorted(lacking))}; those start untrained")
        if self.creditLeavers and world.agentStatus and learner.gammas and len(world.actionSpaces) > 1:
            return replace(learner, buffer=CreditLeavers(learner.buffer, learner.gammas))
        return learner

    @classmethod
    def describe(cls) -> str:
        return f"{super().describe()}\n\nLearners: {', '.join(algorithm.name for algorithm in cls.algorithms)}"


def _layoutOf(world: World) -> Layout:
    return Layout(tuple(world.seenSizes), tuple(len(space.low) for space in world.actionSpaces))


class ActorCriticCondition(ppo.Settings, qmix.MixerSettings, sac.TeamSettings, ddpg.TeamSettings, LearnerCondition):
    """The keys of the algorithms for several agents."""

    algorithms: ClassVar[Sequence[Algorithm]] = (
        ddpg.MADDPG,
        sac.MASAC,
        ppo.MAPPO,
        happo.HAPPO,
        qmix.IQL,
        qmix.VDN,
        qmix.QMIX,
    )
    presets: ClassVar[Presets] = defaultsOf(algorithms)

    learner: str | dict[str, str] = "maddpg"


class OneAgentCondition(ppo.Settings, qmix.Settings, sac.Settings, ddpg.AloneSettings, LearnerCondition):
    """The keys of DDPG, SAC, PPO and DQN."""

    algorithms: ClassVar[Sequence[Algorithm]] = (ddpg.DDPG, sac.SAC, ppo.PPO, qmix.DQN)
    presets: ClassVar[Presets] = defaultsOf(algorithms)

    learner: str | dict[str, str] = "ddpg"
