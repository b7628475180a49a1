import copy
import pickle

import mujoco
import numpy as np
import pytest

from rlcompose.environment.mujoco import (
    LEASH_ROPE,
    MjSim,
    TransitionFunction,
    buildLeashReset,
    buildLeashSimulation,
    buildLeashTransit,
    buildWallsReset,
    buildWallsSimulation,
    buildWallsTransit,
    buildWallsXml,
    load_model_from_xml,
)
from rlcompose.environment.particle import Cast, ReshapeAction, actRandomly
from rlcompose.errors import BadInput, NonFinite

STILL, RIGHT, LEFT, UP, DOWN = np.eye(5)


def wallsWorld():
    cast = Cast(2, 4, 2)
    simulation = buildWallsSimulation(cast)
    return buildWallsReset(simulation, cast, 1, rng=np.random.default_rng(0)), buildWallsTransit(simulation, cast)


def leashWorld(leashLength=0.6):
    simulation = buildLeashSimulation(leashLength=leashLength)
    return buildLeashReset(simulation, leashLength, rng=np.random.default_rng(0)), buildLeashTransit(simulation)


def loneWolf(isTerminal=lambda state: False, numBlocks=0, edit=lambda xml: xml, visualize=False):
    simulation = MjSim(load_model_from_xml(edit(buildWallsXml(1, 0, numBlocks, 0, 0.02))))
    return TransitionFunction(simulation, 1, 5, visualize, isTerminal, ReshapeAction())


def randomActions(transit, state, rng):
    return [actRandomly(state, rng) for _ in transit.reshapeActionList]


def midEpisode(buildWorld, numWorlds=16):
    """Give a transition, and states and actions from a time when contacts and the rope's limits are at work."""
    reset, transit = buildWorld()
    rng, state = np.random.default_rng(1), reset(numWorlds)
    for _ in range(8):
        state = transit(state, randomActions(transit, state, rng))
    return transit, state, randomActions(transit, state, rng)


bothWorlds = pytest.mark.parametrize("buildWorld", [wallsWorld, leashWorld])


@pytest.mark.parametrize("dt", [0.1, 0.05, 0.1 / 3, 0.025, 0.02, 0.01, 0.004])
def test_a_free_body_follows_the_implicit_recurrence_for_a_tenth_of_a_second(dt):
    cast = Cast(1, 1, 0)
    transit = buildWallsTransit(buildWallsSimulation(cast, 1, dt), cast, sheepSpeedMultiplier=1.5)
    state = np.array([[-0.5, 0.1, 0.3, -0.2], [0.5, 0, 0, 0]])
    frames = transit.frames(state, [RIGHT, UP])
    assert len(frames) * dt == pytest.approx(0.1)
    position, velocity = state[:, :2], state[:, 2:]
    for frame in frames:
        velocity = (velocity + np.array([[5, 0], [0, 7.5]]) * dt) / (1 + 2.5 * dt)
        position = position + velocity * dt
        np.testing.assert_allclose(frame, np.hstack([position, velocity]), atol=1e-12)


@pytest.mark.parametrize("dt", [0.03, 0.07, 0.2, 0, -0.02, 1e-9, np.nan, np.inf])
def test_a_dt_that_does_not_divide_the_step_is_refused(dt):
    with pytest.raises(BadInput, match="must divide"):
        buildWallsSimulation(Cast(1, 1, 0), 1, dt)


def test_a_step_on_the_leash_lasts_a_fifth_of_a_second():
    state = np.zeros((12, 4))
    state[LEASH_ROPE, 0] = np.linspace(0, 0.3, 11)
    state[1] = [-0.5, 0.5, 1, 0]
    coasted = buildLeashTransit(buildLeashSimulation(damping=0, frictionloss=0))(state, [STILL] * 3)
    np.testing.assert_allclose(coasted[1], [-0.3, 0.5, 1, 0])


@pytest.mark.parametrize("masterForce", [0, 2])
def test_the_tied_bodies_gain_the_momentum_that_wolf_and_master_put_in(masterForce):
    state = np.zeros((12, 4))
    state[LEASH_ROPE, 0] = np.linspace(-0.25, 0.25, 11)
    state[1, 1] = 0.7
    transit = buildLeashTransit(buildLeashSimulation(0, 0, masterMass=3), masterForce)
    momentum = np.array([1, 0, 3] + [0.1] * 9) @ transit(state, [LEFT, STILL, UP])[:, 2:]
    np.testing.assert_allclose(momentum, [-5 * 0.2, masterForce * 0.2], atol=1e-6)


@bothWorlds
def test_frames_equal_those_of_plain_mj_step(buildWorld):
    transit, states, actions = midEpisode(buildWorld)
    frames, model = transit.frames(states, actions), transit.simulation.model
    numSliders, numContacts = model.nq // 2, 0
    for world, state in enumerate(states):
        data = mujoco.MjData(model)
        data.qpos, data.qvel = state[:numSliders, :2].ravel(), state[:numSliders, 2:].ravel()
        data.ctrl = np.concatenate([push(a[world]) for push, a in zip(transit.reshapeActionList, actions, strict=True)])
        for block, row in enumerate(state[numSliders:]):
            model.body(f"block{block}").pos[:2] = row[:2]
        for frame in frames[world]:
            mujoco.mj_step(model, data)
            numContacts += data.ncon
            np.testing.assert_array_equal(frame[:numSliders, :2].ravel(), data.qpos.clip(-1, 1))
            np.testing.assert_array_equal(frame[:numSliders, 2:].ravel(), data.qvel)
            np.testing.assert_array_equal(frame[numSliders:], state[numSliders:])
    assert numContacts > 0


@bothWorlds
def test_a_step_depends_on_its_arguments_alone_and_leaves_them_as_they_were(buildWorld):
    used, states, actions = midEpisode(buildWorld)
    for array in [states, *actions]:
        array.flags.writeable = False
    together = used(states, actions)
    np.testing.assert_array_equal(together, buildWorld()[1](states, actions))
    np.testing.assert_array_equal(together, used.frames(states, actions)[:, -1])
    np.testing.assert_array_equal(together, [used(state, [a[i] for a in actions]) for i, state in enumerate(states)])
    square = used(states.reshape(4, 4, -1, 4), [action.reshape(4, 4, 5) for action in actions])
    np.testing.assert_array_equal(together, square.reshape(states.shape))


@pytest.mark.parametrize("attribute", ["", 'mocap="true"'])
def test_blocks_stand_where_each_state_says(attribute):
    transit = loneWolf(numBlocks=1, edit=lambda xml: xml.replace('name="block0"', f'name="block0" {attribute}'))
    inTheWay, aside = [[0, 0, 2, 0], [0.3, 0, 0, 0]], [[0, 0, 2, 0], [0.3, 0.9, 0, 0]]
    speeds = transit(np.array([inTheWay, aside]), [[RIGHT, RIGHT]])[:, 0, 2]
    assert speeds[0] < 1.5
    assert speeds[1] == pytest.approx(2)  # the top speed, 5 / 2.5


def test_a_wolf_that_runs_at_a_block_is_stopped_short_of_its_centre():
    transit, state = loneWolf(numBlocks=1), np.array([[-0.5, 0, 2, 0], [0, 0, 0, 0]])
    for _ in range(10):
        state = transit(state, [RIGHT])
        assert state[0, 0] < -0.1


def test_contacts_are_soft_enough_for_a_touch_and_bodies_on_one_point_stay_finite():
    cast = Cast(1, 1, 0)
    transit = buildWallsTransit(buildWallsSimulation(cast), cast)
    met = transit(np.array([[0, 0, 1, 0], [0.15, 0, 0, 0]]), [RIGHT, STILL])
    assert met[1, 2] > 0
    assert met[1, 0] - met[0, 0] < 0.125
    assert np.isfinite(transit(np.zeros((2, 4)), [STILL, STILL])).all()


def test_a_list_of_false_is_not_terminal():
    start = np.zeros((1, 4))
    frames = loneWolf(lambda state: [False, False]).frames(start, [RIGHT])
    np.testing.assert_allclose(frames[:, 0, 2], 2 * (1 - 1.05 ** -np.arange(1, 6)))


@pytest.mark.parametrize("wrap", [lambda flag: flag, lambda flag: [False, flag], lambda flag: np.array([flag, flag])])
def test_each_world_stops_at_its_own_terminal_frame(wrap):
    transit = loneWolf(lambda state: wrap(state[..., 0, 0] > 0.07))
    states = np.array([[[0, 0, 2, 0]], [[-1, 0, 2, 0]]])  # at top speed a frame covers 0.04
    frames = transit.frames(states, [[RIGHT, RIGHT]])
    np.testing.assert_allclose(frames[..., 0, 0], [[0.04, 0.08, 0.08, 0.08, 0.08], [-0.96, -0.92, -0.88, -0.84, -0.8]])
    np.testing.assert_array_equal(transit(states[0], [RIGHT]), frames[0, -1])


def test_motors_are_found_by_their_joints_and_not_by_their_order():
    def swap(xml):
        return (
            xml.replace('joint="wolf0X"', "@")
            .replace('joint="wolf0Y"', 'joint="wolf0X"')
            .replace("@", 'joint="wolf0Y"')
        )

    start = np.zeros((1, 4))
    np.testing.assert_array_equal(loneWolf(edit=swap)(start, [RIGHT]), loneWolf()(start, [RIGHT]))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('gear="1"', 'gear="1" delay="0.1" nsample="6"', "delay"),
        ("<motor", '<general dyntype="filter" dynprm="0.3"', "activation"),
        ("<flag", '<flag sleep="enable"', "sleep"),
        ("</worldbody>", '<body><freejoint/><geom type="box" size="1 1 1"/></body></worldbody>', "free joint"),
    ],
)
def test_a_memory_that_each_step_would_wipe_is_refused(old, new, cause):
    with pytest.raises(BadInput, match=f"{cause}.*every step would wipe"):
        loneWolf(edit=lambda xml: xml.replace(old, new))


@bothWorlds
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda pieces: pickle.loads(pickle.dumps(pieces))])
def test_pieces_that_have_run_can_be_copied_and_pickled(buildWorld, duplicate):
    reset, transit = buildWorld()
    state = reset(3)
    actions = randomActions(transit, state, np.random.default_rng(0))
    expected = transit(state, actions)
    otherReset, other = duplicate((reset, transit))
    np.testing.assert_array_equal(otherReset(), reset())
    np.testing.assert_array_equal(other(state, actions), expected)
    other.simulation.model.dof_damping[:] = 50
    assert not np.allclose(other(state, actions), expected)
    np.testing.assert_array_equal(transit(state, actions), expected)


def test_an_edit_to_the_model_reaches_a_transition_that_has_already_run():
    transit, start = loneWolf(), np.zeros((1, 4))
    transit(start, [RIGHT])
    transit.simulation.model.dof_damping[:] = 0
    assert transit(start, [RIGHT])[0, 2] == pytest.approx(5 * 0.1)


@pytest.mark.parametrize("autoreset", ["enable", "disable"])
def test_a_diverged_simulation_is_an_error_that_leaves_no_trace(autoreset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warnings to the working directory
    stiff = 'stiffness="1e9" type="slide"'
    transit = loneWolf(edit=lambda xml: xml.replace('type="slide"', stiff).replace('"disable"', f'"{autoreset}"'))
    states = np.zeros((3, 1, 4))
    with pytest.raises(NonFinite, match="diverged in environment 1"):
        transit(states, [[STILL, RIGHT, STILL]])
    np.testing.assert_array_equal(transit(states, [[STILL] * 3]), states)


def test_unusable_states_and_actions_are_named():
    with pytest.raises(NonFinite, match="NaN"):
        loneWolf()(np.zeros((1, 4)), [RIGHT * np.nan])
    with pytest.raises(BadInput, match=r"\(1, 4\).*\(3, 4\)"):
        loneWolf()(np.zeros((3, 4)), [RIGHT])
    with pytest.raises(BadInput, match="an action each"):
        loneWolf()(np.zeros((1, 4)), [RIGHT, RIGHT])


def farthestAtFullThrust(reset, transit):
    """Drive all of a world's agents one way and then back; give the largest coordinate of any frame."""
    actions = np.array([RIGHT, LEFT, UP, DOWN, (RIGHT + UP) / 2, (LEFT + DOWN) / 2])
    state, farthest = reset(len(actions)), 0
    for step in range(30):
        frames = transit.frames(state, [actions[:, [0, 2, 1, 4, 3]] if step > 14 else actions] * 6)
        state, farthest = frames[:, -1], max(farthest, np.abs(frames[..., :2]).max())
    return farthest


@pytest.mark.parametrize(("h", "dt", "multiplier"), [(1, 0.02, 1), (1, 0.1, 1), (0.7, 0.05, 3), (2, 0.01, 20)])
def test_agents_at_full_thrust_stay_inside_the_walls(h, dt, multiplier):
    cast = Cast(2, 4, 1)
    simulation = buildWallsSimulation(cast, h, dt)
    reset = buildWallsReset(simulation, cast, h, rng=np.random.default_rng(0))
    assert h - 0.05 < farthestAtFullThrust(reset, buildWallsTransit(simulation, cast, multiplier)) <= h


@pytest.mark.parametrize(("h", "low", "high"), [(1, 0.95, 1), (0, 2, np.inf)])
def test_at_the_default_settings_contact_alone_holds_agents_and_zero_means_no_walls(h, low, high):
    cast = Cast(2, 4, 1)
    simulation = MjSim(load_model_from_xml(buildWallsXml(2, 4, 1, h, 0.02).replace("keepInside", "unused")))
    reset = buildWallsReset(simulation, cast, h, rng=np.random.default_rng(0))
    assert low < farthestAtFullThrust(reset, buildWallsTransit(simulation, cast)) < high


@pytest.mark.parametrize("leashLength", [0.3, 0.6, 1.0])
def test_the_rope_stays_near_its_length_when_wolf_and_master_pull_apart(leashLength):
    reset, transit = leashWorld(leashLength)
    state, longest = reset(8), 0
    for step in range(20):
        frames = transit.frames(state, [RIGHT, UP, LEFT] if step // 5 % 2 else [LEFT, DOWN, RIGHT])
        state, longest = (
            frames[:, -1],
            max(longest, np.linalg.norm(frames[..., 0, :2] - frames[..., 2, :2], axis=-1).max()),
        )
        assert np.abs(frames[..., :2]).max() <= 1
    assert leashLength < longest < leashLength + 0.25  # a jerk stretches it for a few frames
    for _ in range(10):
        state = transit(state, [RIGHT, UP, LEFT])
    assert np.linalg.norm(state[:, 0, :2] - state[:, 2, :2], axis=-1).max() < 1.05 * leashLength


def test_under_random_forces_wolf_and_master_stay_within_a_fifth_more_than_the_rope():
    reset, transit = leashWorld()
    rng, state = np.random.default_rng(0), reset(20)
    for _ in range(25):
        state = transit(state, randomActions(transit, state, rng))
        assert np.linalg.norm(state[:, 0, :2] - state[:, 2, :2], axis=-1).max() < 0.72


def test_the_sheep_passes_through_the_rope():
    state = np.zeros((12, 4))
    state[LEASH_ROPE, 0] = np.linspace(-0.28, 0.28, 11)
    state[1] = [0, -0.1, 0, 1]
    crossed = buildLeashTransit(buildLeashSimulation(0, 0))(state, [STILL] * 3)
    np.testing.assert_allclose(crossed[1], [0, 0.1, 0, 1], atol=1e-12)


def test_the_viewer_is_refused_without_a_display(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(BadInput, match="needs a display"):
        loneWolf(visualize=True)
