"""A MADDPG round: a critic step and an actor step for each agent, then the targets."""

from collections.abc import Callable, Sequence
from typing import Any

from rlcompose.learning.models import ActorCritic
from rlcompose.learning.rounds import RunRounds
from rlcompose.replay import MiniBatch, asMiniBatch


class TrainMADDPGModelsWithBuffer:
    """Run a round whenever `startLearn(runTime)` says so.

    With `sharedMinibatch`, all agents learn from one minibatch and one draw of target actions. Targets move last, once
    for each distinct set of weights, so that agents are independent within a round and run side by side.
    """

    def __init__(
        self,
        updateParameters: Callable[[ActorCritic], Any],
        trainActor: Callable[..., Any],
        trainCritic: Callable[..., Any],
        sampleFromBuffer: Callable[[Any], Any],
        startLearn: Callable[[int], bool],
        allModels: Sequence[ActorCritic],
        *,
        sharedMinibatch: bool = False,
        compile: bool = True,
    ) -> None:
        self.updateParameters, self.trainActor, self.trainCritic = updateParameters, trainActor, trainCritic
        self.sampleFromBuffer, self.startLearn = sampleFromBuffer, startLearn
        self.allModels, self.sharedMinibatch = allModels, sharedMinibatch
        critics = {(agent, "critic"): model.critic.networks[0] for agent, model in enumerate(allModels)}
        actors = {(agent, "actor"): model.actor.network for agent, model in enumerate(allModels)}
        self.runRounds = RunRounds(self._learn, critics | actors, compile)
        self.log = self.runRounds.log

    def __call__(self, buffer: Any, runTime: int) -> None:
        if self.startLearn(runTime):
            numBatches = 1 if self.sharedMinibatch else len(self.allModels)
            self.runRounds([[asMiniBatch(self.sampleFromBuffer(buffer)) for _ in range(numBatches)]])

    def _learn(self, batches: list[MiniBatch]) -> None:
        ready = {}
        targetActions = getattr(getattr(self.trainCritic, "trainCriticBySASR", None), "targetActions", None)
        if self.sharedMinibatch and targetActions:
            ready["nextActions"] = targetActions(self.allModels, batches[0].nextObservations)
        for agent, model in enumerate(self.allModels):
            batch = batches[0 if self.sharedMinibatch else agent]
            self.trainCritic(agent, self.allModels, batch, **ready)
            self.trainActor(agent, model, batch)
        for model in {model.actor: model for model in self.allModels}.values():
            self.updateParameters(model)

    def getTrainedModels(self) -> Sequence[ActorCritic]:
        return self.allModels
