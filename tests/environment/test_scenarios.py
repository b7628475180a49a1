"""The six worlds of Lowe et al. against mpe2, and their measures and yardsticks against figures worked elsewhere."""

import importlib
from functools import partial

import numpy as np
import pytest

import rlcompose as rl
from rlcompose.contracts import Recording
from rlcompose.environment import particle
from rlcompose.exec import trainParticle
from rlcompose.loop.evaluation import Evaluate
from rlcompose.visualize.animation import Look, saveAnimation
from rlcompose.visualize.scenes.discs import PaintDiscs

THEIRS = {
    "communication": ("simple_speaker_listener_v4", {}, {}),
    "navigation": ("simple_spread_v4", {"N": 4}, {"numAgents": 4}),
    "keepAway": ("simple_push_v3", {}, {}),
    "deception": ("simple_adversary_v3", {"N": 3}, {"numAgents": 3}),
    "covert": ("simple_crypto_v3", {}, {}),
    "predatorPrey": ("simple_tag_v4", {}, {}),
}


def builder(scenario, **keys):
    return partial(trainParticle.buildWorld, trainParticle.Condition(scenario=scenario, **keys))


def stateOf(scenario, world, blank):
    """Read mpe2's world into our rows."""
    state, agents = blank.copy(), world.agents
    if scenario == "covert":
        state[3:] = [agents[2].goal_a.color, agents[2].key, *(agent.state.c for agent in agents)]
        return state
    bodies = [*agents, *world.landmarks]
    state[: len(bodies)] = [[*body.state.p_pos, *body.state.p_vel] for body in bodies]
    if goal := getattr(agents[0], "goal_b" if scenario == "communication" else "goal_a", None):
        state[len(bodies)] = [*goal.state.p_pos, world.landmarks.index(goal), 0]
    if scenario == "communication":
        state[-1, :3] = agents[0].state.c
    return state


@pytest.mark.parametrize("scenario", THEIRS)
def test_observations_rewards_messages_and_next_velocities_are_mpe2s(scenario):
    module, arguments, keys = THEIRS[scenario]
    env = importlib.import_module(f"mpe2.{module}").parallel_env(continuous_actions=True, **arguments)
    world, rng = builder(scenario, **keys)(rl.Generators(0)), np.random.default_rng(0)
    for seed in range(12):
        env.reset(seed=seed)
        for body in env.unwrapped.world.entities if seed % 2 else ():
            body.state.p_pos *= 0.15  # so that they touch
        for _ in range(8):
            before = stateOf(scenario, env.unwrapped.world, world.reset())
            actions = [rng.dirichlet([0.3] * len(space.low)).astype(np.float32) for space in world.actionSpaces]
            swapped = [own[[0, 2, 1, 4, 3]] if len(own) == 5 else own for own in actions]
            seen, earned, *_ = env.step(dict(zip(env.agents, swapped, strict=True)))
            after, earned = stateOf(scenario, env.unwrapped.world, before), np.array(list(earned.values()))
            earned *= 2 if scenario == "navigation" else 1  # mpe2 halves both terms
            earned[0] *= -earned[0] if scenario == "deception" else 1  # and does not square the adversary's
            ours, numAgents = world.transit(before, actions), len(actions)
            np.testing.assert_allclose(ours[:numAgents, 2:], after[:numAgents, 2:], atol=1e-6)
            np.testing.assert_allclose(ours[numAgents:], after[numAgents:], atol=1e-6)
            np.testing.assert_allclose(np.hstack(world.observe(after)), np.hstack(list(seen.values())), atol=1e-6)
            np.testing.assert_allclose(world.reward(before, actions, after), earned, atol=1e-6)


@pytest.mark.parametrize("scenario", THEIRS)
def test_each_is_batched_and_its_picture_follows_its_episode(scenario, tmp_path):
    rl.checkBatching(build := builder(scenario))
    matchup = list(build(rl.Generators(0)).matchups)[-1]

    def picture(seed):
        saveAnimation(Evaluate(build, 1, seed).record([], matchup), tmp_path / "a.png", look=Look(size=100))
        return (tmp_path / "a.png").read_bytes()

    assert picture(0) == picture(0) != picture(1)


@pytest.mark.parametrize(
    ("scenario", "matchup", "measure", "expected"),
    [
        ("communication", "toCentre", "finalDistance", 0.60),
        ("communication", "told", "touchesGoal", 1),
        ("deception", "scripted", "successGap", 0.5 - 0.05),
        ("covert", "scripted", "successGap", 0.5),
        ("navigation", "assigned", "covered", 2.9),
    ],
)
def test_scripts_score_as_they_should(scenario, matchup, measure, expected):
    assert Evaluate(builder(scenario), 1000).scores([], matchup)[measure].mean() == pytest.approx(expected, abs=0.05)


def test_shuffling_takes_from_a_pair_just_what_its_messages_gave():
    def listener(seen, rng):
        aim = (seen[:, 2:8].reshape(-1, 3, 2) * seen[:, 8:, None]).sum(axis=1)
        return particle.scripted.pushToward(aim - 0.3 * seen[:, :2])

    evaluate, policies = Evaluate(builder("communication"), 300), [lambda seen, rng: seen > 0.5, listener]
    own, shuffled = (
        evaluate.scores(policies, name)["finalDistance"].mean() for name in ("learned", "shuffledMessages")
    )
    assert own < 0.15
    assert shuffled == pytest.approx(2 / 3 * 1.04, abs=0.1)  # two random points in the square are 1.04 apart


def test_navigations_measures_are_as_counted_by_hand():
    state = np.array([[0, 0, 0, 0], [0.2, 0, 0, 0], [0, 0.05, 0, 0], [1, 0, 0, 0]])
    recording = Recording(np.array([[state] * 3]), [], np.zeros((1, 2, 2)), np.array([2]))
    scores = rl.score(builder("navigation", numAgents=2)(rl.Generators(0)), recording)
    assert [scores[name][0] for name in ("distance", "collisions", "covered")] == pytest.approx([0.85, 2, 1])


def test_a_message_is_drawn_and_a_key_of_another_world_is_refused():
    episodes = Evaluate(builder("covert"), 1).record([], "scripted")
    first, second, *_ = (np.asarray(frame)[40:] for frame in PaintDiscs(episodes, Look(size=200)).frames(0))
    assert (first != second).any()
    with pytest.raises(rl.BadInput, match="preySpeed would do nothing with scenario=covert"):
        trainParticle.experiment.check({"scenario": "covert", "preySpeed": 2})


def test_sight_hides_the_far_agents_place_and_speed_and_no_block():
    state = np.array([[0, 0, 1, 1], [0.3, 0.4, 2, 2], [0.6, 0, 3, 3], [5, 5, 0, 0]], float)
    wolf, other, _ = particle.buildObserve(particle.Cast(2, 1, 1), 0.55)(state)
    assert wolf.tolist() == [1, 1, 0, 0, 5, 5, 0.3, 0.4, 0, 0, 0, 0, 1, 0]
    assert other[8:].tolist() == pytest.approx([0.3, -0.4, 3, 3, 1, 1])
