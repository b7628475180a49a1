"""Inferred policies (Lowe et al., 2017): an agent's critic takes the others' next actions from its models of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Choices, Rng, Tensor, Tensors
from rlcompose.learning.architectures import denseLayers, drawNetwork
from rlcompose.learning.heads import Softmax, distributionOf
from rlcompose.learning.models import Actor, ActorCritic
from rlcompose.learning.updates import Trainer, Update, forEachAgent, onPresentRows
from rlcompose.state import getState, setState


def _drawGuess(other: Actor, layerWidth: Sequence[int], rng: Rng) -> Actor:
    """Draw a model of another agent, which gives shares of choices or a Gaussian over bounded actions."""
    space, size = other.space, other.observationSize
    head = Softmax(replace(space, hard=False)) if isinstance(space, Choices) else distributionOf(space)
    return Actor(drawNetwork(denseLayers(layerWidth), size, head.size, rng), space, rng, head, size)


@dataclass(frozen=True)
class WithLatest:
    """Add to a sampler's minibatch as many of the latest rows, as `latestSeen`, `latestDone` and `latestThere`."""

    sample: Callable[[Any], MiniBatch]

    def __call__(self, buffer: Any) -> MiniBatch:
        if not len(batch := self.sample(buffer)) or batch.places is None:
            return batch
        latest = buffer.take(-1 - np.arange(len(batch.places)) % len(buffer))
        return batch.replace(latestSeen=latest.observations, latestDone=latest.actions, latestThere=latest.present)


@dataclass(frozen=True)
class _Misfit:
    entropyWeight: float = 0.001

    def __call__(self, guess: Actor, seen: Tensor, done: Tensor, parameters: Tensors) -> Tensor:
        outputs = guess.outputs(parameters, seen)
        return -guess.head.logProbability(outputs, done) - self.entropyWeight * guess.head.entropy(outputs)


class InferPolicies:
    """Wrap `trainCritic`. Before its step, each of `agentsID` fits its guesses to the others' latest actions.

    The guesses' target networks then give the others' `nextActions`, unsampled.
    """

    weighsRows = True

    def __init__(
        self,
        trainCritic: Trainer | Sequence[Trainer],
        updateTargets: Callable[[Actor], object],
        allModels: Sequence[ActorCritic],
        agentsID: Iterable[int],
        *,
        layerWidth: Sequence[int],
        learningRate: float,
        rng: Rng,
    ) -> None:
        self._trainCritics, self._updateTargets = (
            list(map(onPresentRows, forEachAgent(trainCritic, allModels))),
            updateTargets,
        )
        self._fit = Update(_Misfit(), learningRate, clipNorm=0.5)
        self.guesses = {
            agent: {own.agentID: _drawGuess(own.actor, layerWidth, rng) for own in allModels if own.agentID != agent}
            for agent in agentsID
        }

    def __call__(self, agentID: int, allModels: Sequence[ActorCritic], batch: MiniBatch) -> object:
        nextActions = list(batch.nextActions)
        for other, guess in self.guesses.get(agentID, {}).items():
            misfit = partial(self._fit.loss, guess, batch.latestSeen[other], batch.latestDone[other])
            self._fit.step(guess.network, misfit, batch.latestThere[other])
            self._updateTargets(guess)
            outputs = guess.outputs(guess.network.targetParameters(), batch.nextObservations[other])
            nextActions[other] = guess.head.mode(outputs)
        return self._trainCritics[agentID](agentID, allModels, batch.replace(nextActions=nextActions))

    def getState(self) -> Any:
        return getState([list(own.values()) for own in self.guesses.values()])

    def setState(self, state: Any) -> None:
        setState([list(own.values()) for own in self.guesses.values()], state)
