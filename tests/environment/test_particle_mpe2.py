"""The particle world against mpe2's simple_tag.

mpe2 has other gains, mirrors continuous actions, and moves a body by its old velocity. So its gains are set to 5, it
is handed mirrored actions, and next velocities are compared instead of next positions.
"""

import numpy as np
import pytest
from mpe2 import simple_tag_v4
from numpy.testing import assert_allclose

from rlcompose.environment import particle
from rlcompose.environment.particle import Cast, getPosFromAgentState, getVelFromAgentState

NUM_STATES = 1000


def drawCrowds(cast, rng):
    """Give fast bodies in huddles of every tightness, in and beyond the arena."""
    states = rng.uniform(-1, 1, (NUM_STATES, len(cast.roles), 4)) * [1, 1, 1.4, 1.4]
    states[..., :2] = states[..., :2] * rng.uniform(0.05, 0.6, (NUM_STATES, 1, 1)) + rng.normal(size=(NUM_STATES, 1, 2))
    states[:, cast.numAgents :, 2:] = 0
    return states, rng.dirichlet([0.3] * 5, (cast.numAgents, NUM_STATES))


def askMpe2(env, state, actions):
    world = env.world
    for entity, row in zip(world.entities, state, strict=True):
        entity.state.p_pos, entity.state.p_vel = row[:2].copy(), row[2:].copy()
    views = np.concatenate([env.scenario.observation(agent, world) for agent in world.agents])
    rewards = [env.scenario.reward(agent, world) for agent in world.agents]
    for agent, action in zip(world.agents, actions, strict=True):
        agent.accel = 5
        env._set_action([action[[0, 2, 1, 4, 3]]], agent, env.action_space(agent.name))
    forces = world.apply_environment_force(world.apply_action_force([None] * len(state)))
    world.integrate_state(forces)
    return forces[: len(actions)], [entity.state.p_vel for entity in world.entities], views, rewards


@pytest.mark.parametrize("cast", [Cast(1, 1, 0), Cast(3, 1, 2), Cast(2, 3, 1), Cast(5, 2, 3)], ids=str)
def test_forces_velocities_observations_and_rewards_agree(cast):
    states, actions = drawCrowds(cast, np.random.default_rng(0))
    env = simple_tag_v4.raw_env(cast.numSheeps, cast.numWolves, cast.numBlocks, continuous_actions=True)
    env.reset(seed=0)
    answers = [askMpe2(env, state, actions[:, index]) for index, state in enumerate(states)]

    transit, noForce = particle.buildTransit(cast), np.zeros_like(getPosFromAgentState(states))
    pushes = transit.applyActionForce(noForce, [transit.reshapeAction(action) for action in actions])
    forces = transit.applyEnvironForce(pushes, states)
    velocities = getVelFromAgentState(transit(states, actions))
    views = np.concatenate(particle.buildObserve(cast)(states), axis=-1)
    teams, isCollision = (cast.wolvesID, cast.sheepsID, cast.sizes), particle.IsCollision(getPosFromAgentState)
    wolves = particle.RewardWolf(*teams, isCollision)
    sheep = particle.RewardSheep(*teams, getPosFromAgentState, isCollision, particle.PunishForOutOfBound())
    rewards = np.transpose(wolves(None, actions, states) + sheep(None, actions, states))

    ours = forces[:, : cast.numAgents], velocities, views, rewards
    for mine, theirs in zip(ours, zip(*answers, strict=True), strict=True):
        assert_allclose(mine, np.array(theirs), rtol=0, atol=1e-6)

    speeds, reach = np.linalg.norm(velocities, axis=-1), np.abs(states[:, cast.numWolves, :2]).max(axis=-1)
    cases = {
        "contact": np.abs(forces - pushes).max(axis=(1, 2)) > 1,
        "touch": rewards[:, 0] > 0,
        "no touch": rewards[:, 0] == 0,
        "capped wolf": np.isclose(speeds[:, 0], 1),
        "capped sheep": np.isclose(speeds[:, cast.numWolves], 1.3),
        "uncapped wolf": speeds[:, 0] < 0.99,
        "sheep near the edge": (reach > 0.9) & (reach < 1),
        "sheep outside": (reach > 1) & (reach < 2),
        "sheep far outside": reach > 2.2,
    }
    assert [name for name, occurs in cases.items() if occurs.sum() < 20] == []
