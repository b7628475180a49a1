"""HAPPO (Kuba et al., 2022): MAPPO whose agents learn one after another, in an order that is drawn for each round.

An agent's advantage is multiplied by the ratio of each teammate that has learned before it. That is the probability of
the teammate's action after its steps, over the probability that the action was drawn with.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rlcompose.algorithms import ppo
from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.contracts import Array, Tensor, World
from rlcompose.learning.batches import asTensors
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic
from rlcompose.learning.onPolicy import LearnOnPolicy, Passes, learnOnPolicy
from rlcompose.learning.tracing import Traced, anyRows
from rlcompose.learning.updates import Trainers
from rlcompose.learning.wiring import HasGenerators
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.teams import JoinedLogs


def ratiosOf(model: ActorCritic, layout: Layout, table: Tensor) -> Tensor:
    """Give an agent's ratio in each row, and 1 where it did not play."""
    batch, actor, agent = asTensors(MiniBatch(table, layout)), model.actor, model.agentID
    outputs = actor.outputs(actor.network.parameters(), batch.observations[agent])
    logRatios = actor.logProbability(outputs, batch.draws[agent]) - batch.logProbabilities[agent]
    return tf.exp(tf.where(batch.present[agent] > 0, tf.minimum(logRatios, 20), 0))


def withRatios(rows: MiniBatch, ratios: Array, agents: Sequence[int]) -> MiniBatch:
    """Multiply some agents' advantages."""
    return rows.replace(advantages=[own * ratios if at in agents else own for at, own in enumerate(rows.advantages)])


def build(
    settings: ppo.Settings, world: World, run: HasGenerators, models: Sequence[ActorCritic], trainers: Trainers
) -> LearnerOf:
    rng, teamOf = run.generators("turns"), {agent: team for team in world.teams.values() for agent in team}

    def inTurns(learn: LearnOnPolicy) -> Passes:
        passes = {team[0]: learn.passesOver([team]) for team in learn.teams}
        ratios = {at: Traced(partial(ratiosOf, models[at]), settings.compile, shapeOf=anyRows) for at in passes}

        def make(rows: MiniBatch) -> None:
            waiting = rng.permutation(list(passes)).tolist()
            while waiting:
                passes[agent := waiting.pop()].make(rows)
                if later := [other for other in waiting if other in teamOf.get(agent, ())]:
                    rows = withRatios(rows, np.asarray(ratios[agent](rows.layout, rows.table)), later)

        return Passes(make, JoinedLogs([own.log for own in passes.values()]))

    return learnOnPolicy(settings, world, run, models, trainers, inTurns)


HAPPO = replace(ppo.MAPPO, name="happo", build=build, lacks=("shareWeights",))
