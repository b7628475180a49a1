"""A policy of any architecture and head, as an ONNX graph and its parameters. It is data, and names no code."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Choices, Rng
from rlcompose.errors import BadInput
from rlcompose.loop import likelihood
from rlcompose.loop.policy import actOnLogits, asObservations, hardened, readSpace

WIDEST_GAP = 64.0
"""A logit that lies further below the best one counts as lying this far."""


@lru_cache(maxsize=256)
def _session(graph: bytes) -> tuple[Any, list[str]]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return session, [own.name for own in session.get_inputs()]


@dataclass(frozen=True, eq=False)
class ExportedPolicy:
    """The graph maps (observations, noise, *parameters) to the head's mode and, if it is stochastic, its sample."""

    graph: bytes
    parameters: Sequence[Array]
    space: ActionSpace
    observationSize: int
    noiseSize: int
    noise: str | None

    def play(self, observations: Array, noise: Array) -> list[Array]:
        session, names = _session(self.graph)
        return session.run(None, dict(zip(names, [observations, noise, *self.parameters], strict=True)))

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        observations = asObservations(observations, self.observationSize)
        rows = observations.reshape(-1, self.observationSize)
        noise = np.zeros((len(rows), self.noiseSize), np.float32)
        if rng is not None and self.noise:
            noise[:] = (rng.normal if self.noise == "normal" else rng.gumbel)(size=noise.shape)
        return self.play(rows, noise)[-1 if rng is not None and self.noise else 0].reshape(*observations.shape[:-1], -1)

    def logProbability(self, observations: Array, actions: Array, noise: float = likelihood.NOISE) -> Array:
        """Judge an action, or a batch, as `ActorPolicy` does."""
        space, observations = self.space, asObservations(observations, self.observationSize)
        if self.noise and (self.noise, isinstance(space, Choices)) != ("gumbel", True):
            raise BadInput("this policy draws its actions by a head of your own, whose probabilities are not stored")
        if not isinstance(space, Choices):
            return likelihood.ofNumbers(space, self(observations), actions, noise)
        if self.noise:
            logits = self._logits(space, observations.reshape(-1, self.observationSize))
            shares = likelihood.logShares(space, logits.reshape(*observations.shape[:-1], -1), observations)
        elif ((own := self(observations)) == own.round()).all():
            shares = likelihood.lapsing(space, own, observations, noise)
        else:
            shares = likelihood.logShares(space, np.log(np.maximum(own, 1e-38)), observations)
        return likelihood.ofChoices(space, shares, actions, noise)

    def _logits(self, space: Choices, rows: Array) -> Array:
        """The graph gives no logits. But a choice lies as far below the best as the noise by which it would win."""
        best = actOnLogits(hardened(space), self(rows), rows)
        starts, logits = np.cumsum((0, *space.sizes[:-1])), np.zeros((len(rows), len(space.low)))
        for rank in range(max(space.sizes)):
            columns = (starts + rank)[np.array(space.sizes) > rank]
            gaps, step = np.full((len(rows), len(columns)), WIDEST_GAP / 2), WIDEST_GAP / 4
            while step > 1e-6:
                noise = np.where(best, 0, -4 * WIDEST_GAP).astype(np.float32)
                noise[:, columns] = gaps
                wins = actOnLogits(hardened(space), self.play(rows, noise)[-1], rows)[:, columns] > 0
                gaps, step = np.where(wins, gaps - step, gaps + step), step / 2
            logits[:, columns] = -gaps
        return logits

    def asTree(self) -> dict[str, Any]:
        graph = np.frombuffer(self.graph, np.uint8)
        return {"kind": "exported", **vars(self), "graph": graph, "space": asdict(self.space)}


def readPolicy(tree: Mapping[str, Any]) -> ExportedPolicy:
    """Undo `asTree`."""
    sizes = tree["observationSize"], tree["noiseSize"]
    return ExportedPolicy(tree["graph"].tobytes(), tree["parameters"], readSpace(tree["space"]), *sizes, tree["noise"])
