"""The keys of trainGraphDQN."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rlcompose.conditions import INPUT_FILE, SPLIT_DATA, Formerly, RunCondition
from rlcompose.contracts import Array, World
from rlcompose.dqn.design import MAX_ROUNDS, GraphDesign, ModelName
from rlcompose.environment.graphs import Family, Graph, Stock
from rlcompose.environment.graphs.embeddings import EMBEDDINGS
from rlcompose.environment.graphs.problems import PROBLEMS
from rlcompose.environment.graphs.reading import readFolder
from rlcompose.environment.graphs.sources import FamilyName, GraphSource, WeightsName, partsByContent, partsByPlace
from rlcompose.errors import BadInput
from rlcompose.keys.base import Count, CountOrZero, Positive, Share
from rlcompose.keys.training import PoliciesFile, Rows, Switch
from rlcompose.process.console import say
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.storage.policies import loadPolicies

__all__ = ["GraphCondition"]

FAMILY_KEYS = {
    "barabasiAlbert": ["edgesPerNode"],
    "erdosRenyi": ["edgeProbability"],
    "powerlawCluster": ["edgesPerNode", "triangleProbability"],
}
SHAPE_KEYS = ["edgesPerNode", "edgeProbability", "triangleProbability"]
SPLITS: dict[str, Any] = {"content": partsByContent, "place": partsByPlace}
BY_PROBLEM = {"cover": {"nStep": 3, "gamma": 1.0}, "cut": {"nStep": 1, "gamma": 0.7}}


class GraphCondition(RunCondition):
    """A problem, its graphs, a network and n-step DQN."""

    problem: Literal["cover", "cut"] = "cover"
    """Minimum vertex cover or maximum cut."""
    family: FamilyName = "barabasiAlbert"
    """The random graphs: barabasiAlbert, erdosRenyi or powerlawCluster."""
    numNodes: Annotated[tuple[Annotated[int, Field(ge=2, le=5000)], ...], Field(min_length=1, max_length=2)] = (15, 20)
    """The smallest and the largest graph, or one size for all."""
    edgesPerNode: Annotated[int, Field(ge=1, le=1000)] = 4
    """barabasiAlbert and powerlawCluster: the edges that each new node brings."""
    edgeProbability: Annotated[float, Field(gt=0, le=1)] = 0.15
    """erdosRenyi: the probability of each edge."""
    triangleProbability: Share = 0.05
    """powerlawCluster: the probability of closing a triangle after each edge."""
    weights: WeightsName = "uniform"
    """The edge weights of a cut: uniform from 0 to 1, signs (±1), or ones."""
    graphs: Annotated[str | None, INPUT_FILE, SPLIT_DATA] = None
    """A folder of your own graph files, in place of random graphs. About two fifths are held out."""
    splitBy: Annotated[Literal["content", "place"], Formerly("place")] = "content"
    """What gives such a graph its part: the graph alone, or its place among the files, which gives exact fifths."""
    exactSeconds: Annotated[float, Field(gt=0, le=86_400)] = 10
    """The exact solver's time for each held-out graph. A graph that it leaves unproven has only a ratioLowerBound."""

    model: ModelName = "S2V_QN_1"
    """The network: S2V_QN_1, S2V_QN_2, GCN_QN_1, W2V_QN or LINE_QN."""
    width: Annotated[int, Field(ge=1, le=1024)] = 64
    """The numbers that the network keeps for each node."""
    numRounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 5
    """Rounds in which nodes hear from their neighbours."""
    startFrom: PoliciesFile = None
    """A run folder, or a file of policies, whose network is the first one. Lower epsilonStart with it."""

    nStep: Annotated[int, Field(ge=1, le=1000)] | None = None
    """The n of n-step returns; null for 3 with covers and 1 with cuts."""
    gamma: Share | None = None
    """The discount factor; null for 1 with covers and 0.7 with cuts."""
    learningRate: Positive = 0.001
    """Adam's learning rate."""
    minibatchSize: Rows = 32
    """Transitions in each minibatch."""
    bufferSize: Count = 20_000
    """Transitions that the replay buffer holds."""
    learnInterval: Count = 4
    """Steps between updates."""
    learningStart: CountOrZero = 500
    """The step of the first update."""
    targetInterval: Count = 100
    """Updates between copies to the target network."""
    epsilonStart: Share = 1
    """The probability of a random legal node at the first step."""
    epsilonEnd: Share = 0.02
    """That probability from epsilonSteps on."""
    epsilonSteps: Count = 3000
    """Steps over which that probability falls linearly."""
    compile: Switch = True
    """Trace the update into one graph. False runs it eagerly, for a debugger."""

    maxEpisode: int = 640
    numWorlds: int = 16
    logEvery: int = 40
    evaluateEvery: int = 80
    evaluationEpisodes: int = 250
    saveEvery: int = 80
    threads: int = 1

    @model_validator(mode="after")
    def _checkKeys(self) -> Self:
        if self.graphs:
            self.refuseUnused(["family", "numNodes", "weights", *SHAPE_KEYS], "with a folder of graphs")
        self.refuseUnused([key for key in SHAPE_KEYS if key not in FAMILY_KEYS[self.family]], f"with {self.family}")
        if self.problem == "cover":
            self.refuseUnused(["weights"], "for a cover")
        if self.epsilonStart == self.epsilonEnd:
            self.refuseUnused(["epsilonSteps"], "where epsilonStart equals epsilonEnd")
        if self.numNodes[0] > self.numNodes[-1]:
            raise ValueError(f"numNodes={list(self.numNodes)} must name the smaller size first")
        if self.family != "erdosRenyi" and self.numNodes[0] <= self.edgesPerNode:
            raise ValueError(f"numNodes must be more than edgesPerNode={self.edgesPerNode}")
        if self.minibatchSize > self.bufferSize:
            raise ValueError(f"minibatchSize={self.minibatchSize} is more than bufferSize={self.bufferSize} holds")
        return self

    def horizon(self) -> tuple[int, float]:
        """Give nStep and gamma, as set or as suits the problem."""
        nStep, gamma = BY_PROBLEM[self.problem].values()
        return self.nStep or int(nStep), gamma if self.gamma is None else self.gamma

    def _read(self, folder: Path) -> list[Graph]:
        graphs = readFolder(folder, weighted=self.problem == "cut", warn=say)
        return [PROBLEMS[self.problem].prepare(graph) for graph in graphs]

    def forPoliciesOf(self, trained: Self) -> Any:
        """Let graphs keep the part that they had in training, also in the folders that a run went on from."""
        if not self.graphs:
            return self
        if not trained.graphs:  # its splitBy never split anything
            return self.model_copy(update={"splitBy": "content"}) if self.splitBy == trained.splitBy else self
        if self.splitBy != trained.splitBy:
            raise BadInput("splitBy would do nothing in an evaluation, where graphs keep the part that they had")
        copy, partsOf = Path(trained.graphs), SPLITS[trained.splitBy]
        known = dict(partsOf(trained._read(copy)))
        for earlier in sorted(copy.parent.glob("graphs.old*")):
            known |= {graph: part for graph, part in partsOf(trained._read(earlier)).items() if part != "test"}
        return _Evaluated.model_construct(**dict(self), known=known)

    def source(self) -> GraphSource:
        """Give the graphs."""
        if self.graphs:
            return Stock(self._read(Path(self.graphs)), SPLITS[self.splitBy])
        shape = {key: getattr(self, key) for key in SHAPE_KEYS}
        return Family(self.family, self.numNodes[0], self.numNodes[-1], self.weights, **shape)

    def design(self) -> GraphDesign:
        """Give the network's design."""
        embeddingSize = EMBEDDINGS[self.model].size if self.model in EMBEDDINGS else 0
        return GraphDesign(self.model, PROBLEMS[self.problem].numInputs + embeddingSize, self.width, self.numRounds)

    def savedParameters(self) -> list[Array] | None:
        """Give the parameters of `startFrom`, if there is one."""
        if not self.startFrom:
            return None
        policy = loadPolicies(self.startFrom)[0]
        if (theirs := getattr(policy, "design", "no graph network")) != self.design():
            raise BadInput(
                f"startFrom: {self.startFrom} holds {theirs}, and this run needs {self.design()}; "
                "give the problem, model, width and numRounds that it was trained with"
            )
        return list(policy.parameters)

    def replayBytes(self, world: World) -> int:
        return 8 * min(self.bufferSize, self.mostSteps(world)) * world.observationSizes[0]

    def memoryNeeded(self, world: World) -> int:
        size, numNodes = world.observationSizes[0], world.maxTimeStep
        activations = 4 * (self.numRounds + 2) * max(self.minibatchSize, self.numWorlds) * numNodes * self.width
        return self.replayBytes(world) + 4 * (3 * self.numWorlds * numNodes * size + activations)

    def _solverCost(self) -> str:
        source, wanted = self.source(), {"test": self.evaluationEpisodes}
        wanted["validation"] = max(self.evaluationEpisodes // 5, 1) if self.validates else 0
        count = sum(
            min(n, len(source.splits[split])) if isinstance(source, Stock) else n for split, n in wanted.items()
        )
        return (
            f"the exact solver may take {self.exactSeconds:g} s for each of {count:,} held-out graphs, "
            f"{count * self.exactSeconds / 60:,.1f} minutes in all; exactSeconds and evaluationEpisodes set that"
        )

    def checkAgainst(self, world: World) -> None:
        what = f"a run that replays {self.bufferSize:,} steps on graphs of up to {world.maxTimeStep:,} nodes"
        checkFitsInMemory(self.memoryNeeded(world), what, "lower bufferSize, numWorlds or the graphs' size")
        self.savedParameters()
        if world.maxTimeStep > PROBLEMS[self.problem].quickNodes:
            say(self._solverCost())
        self.warnIfOverBy(self.learningStart, world)


class _Evaluated(GraphCondition):
    known: dict[Any, str]
    """The part of each graph that the run has met."""

    def source(self) -> GraphSource:
        return Stock(self._read(Path(str(self.graphs))), partial(partsByContent, known=self.known))
