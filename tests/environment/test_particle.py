import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rlcompose.contracts import Recording
from rlcompose.environment.particle import (
    ApplyActionForce,
    ApplyEnvironForce,
    Cast,
    CountTouches,
    Flee,
    GetCollisionForce,
    IntegrateState,
    IsCollision,
    Observe,
    ObserveAll,
    PunishForOutOfBound,
    Pursue,
    ResetMultiAgentChasing,
    ReshapeAction,
    RewardSheep,
    RewardWolf,
    RewardWolfIndividual,
    TransitMultiAgentChasing,
    actRandomly,
    buildObserve,
    buildTransit,
    chaseMatchups,
    describeScene,
)
from rlcompose.environment.particle import getPosFromAgentState as getPos
from rlcompose.environment.particle import getVelFromAgentState as getVel

STAY, RIGHT, LEFT, UP, DOWN = np.eye(5)


def atRest(*positions):
    return np.array([[x, y, 0, 0] for x, y in positions], float)


def rewardsOf(cast):
    teams, isCollision = (cast.wolvesID, cast.sheepsID, cast.sizes), IsCollision(getPos)
    sheep = RewardSheep(*teams, getPos, isCollision, PunishForOutOfBound())
    return RewardWolf(*teams, isCollision), RewardWolfIndividual(*teams, isCollision), sheep


class TestPhysics:
    def test_a_row_is_a_position_and_a_velocity(self):
        assert (getPos([1, 2, 3, 4]).tolist(), getVel([1, 2, 3, 4]).tolist()) == ([1, 2], [3, 4])

    def test_a_reset_scatters_agents_over_1_and_blocks_over_0_9_at_rest(self):
        states = ResetMultiAgentChasing(2, 1, rng=np.random.default_rng(0))(2000)
        reach = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0.9, 0.9, 0, 0]])
        assert (np.abs(states) <= reach).all()
        assert_allclose([states.min(axis=0), states.max(axis=0)], [-reach, reach], atol=0.01)

    def test_a_reset_follows_its_generator_for_one_world_and_for_a_batch(self):
        first, second = (ResetMultiAgentChasing(4, 2, rng=np.random.default_rng(0)) for _ in range(2))
        assert_array_equal([first(), first()], second(2))
        assert not np.array_equal(ResetMultiAgentChasing(4, 0)(), ResetMultiAgentChasing(4, 0)())

    def test_an_action_is_right_less_left_and_up_less_down(self):
        assert_allclose(ReshapeAction()([0.1, 0.4, 0.1, 0.1, 0.3]), [1.5, -1])
        assert_allclose(ReshapeAction(2)([STAY, LEFT, UP]), [[0, 0], [-2, 0], [0, 2]])
        with pytest.raises(ValueError, match="needs 5 weights"):
            ReshapeAction()([0, 1, 0, 0])

    @pytest.mark.parametrize(
        ("distance", "push"),
        [(0.1, 100 * 0.1), (0.2, 100 * 0.001 * np.log(2)), (0.201, 100 * 0.001 * np.log(1 + 1 / np.e)), (5, 0)],
    )
    def test_contact_pushes_two_bodies_apart_by_their_softened_overlap(self, distance, push):
        direction = np.array([0.6, 0.8])
        forces = GetCollisionForce()(1 + distance * direction, [1, 1], 0.15, 0.05)
        assert_allclose(forces, [push * direction, -push * direction], atol=1e-12)

    def test_contact_takes_its_margin_and_stiffness(self):
        assert_allclose(GetCollisionForce(0.5, 4)([1, 0], [0, 0], 0.5, 0.5)[0], [4 * 0.5 * np.log(2), 0])

    def test_actions_add_to_the_forces_of_movable_agents_alone(self):
        before = np.ones((4, 2))
        after = ApplyActionForce([0, 1], [2], [True, False, True, False])(before, [[1, 2], [3, 4], [5, 6]])
        assert after.tolist() == [[2, 3], [1, 1], [6, 7], [1, 1]]
        assert (before == 1).all()

    def test_contacts_of_teammates_and_blocks_add_up_and_blocks_feel_none(self):
        # The wolves overlap by 0.05 along x, and the first overlaps the block by 0.025 along (0.6, -0.8).
        apply = ApplyEnvironForce(3, [True, True, False], [0.075, 0.075, 0.2], GetCollisionForce(), getPos)
        state = atRest((0, 0), (0.1, 0), (-0.15, 0.2))
        assert_allclose(apply(np.ones((3, 2)), state) - 1, [[-5 + 1.5, -2], [5, 0], [0, 0]], atol=1e-9)

    def test_no_body_feels_itself_whatever_the_contact_law(self):
        alwaysPush = lambda pos1, pos2, size1, size2: (np.ones_like(pos1 - pos2), None)
        apply = ApplyEnvironForce(3, [True] * 3, [1] * 3, alwaysPush, getPos)
        assert (apply(np.zeros((3, 2)), np.zeros((3, 4))) == 2).all()

    def test_a_body_is_damped_and_pushed_then_moves_by_its_new_velocity(self):
        # v = 0.75 * (0.4, -0.8) + (2, 4) / 2 * 0.1
        integrate = IntegrateState(2, [True, False], [2, 1], [None, None], getVel, getPos)
        nextState = integrate(np.array([[2.0, 4], [9, 9]]), np.array([[1, 2, 0.4, -0.8], [3, 4, 0, 0]]))
        assert_allclose(nextState, [[1.04, 1.96, 0.4, -0.4], [3, 4, 0, 0]])

    def test_the_new_velocity_is_capped_and_keeps_its_direction(self):
        integrate = IntegrateState(3, [True] * 3, [1] * 3, [1, 6, None], getVel, getPos, damping=0.5, dt=1)
        nextState = integrate(np.tile([2.0, 4], (3, 1)), np.tile([0.0, 0, 2, 0], (3, 1)))
        assert_allclose(nextState, [[0.6, 0.8, 0.6, 0.8], [3, 4, 3, 4], [3, 4, 3, 4]])

    def test_lists_of_the_wrong_length_are_refused(self):
        with pytest.raises(ValueError, match="3 entities"):
            IntegrateState(3, [True] * 3, [1] * 2, [None] * 3, getVel, getPos)

    def test_a_transition_chains_its_pieces(self):
        transit = TransitMultiAgentChasing(
            1, lambda a: 2 * a, lambda f, pushes: f + pushes[0], lambda f, s: f + 10, lambda f, s: s + np.tile(f, 2)
        )
        assert transit([[100] * 4], [np.array([1, 2])]).tolist() == [[112, 114, 112, 114]]

    def test_the_usual_physics_push_with_5_and_leave_blocks_in_place(self):
        nextState = buildTransit(Cast(1, 1, 1))(atRest((0, 0), (1, 1), (-1, -1)), [RIGHT, DOWN])
        assert_allclose(nextState, [[0.05, 0, 0.5, 0], [1, 0.95, 0, -0.5], [-1, -1, 0, 0]], atol=1e-12)

    @pytest.mark.parametrize(("multiplier", "sheepSpeed"), [(1, 1.3), (0.5, 0.65), (0, 0)])
    def test_full_force_reaches_the_top_speeds_and_never_passes_them(self, multiplier, sheepSpeed):
        transit, states = buildTransit(Cast(1, 1, 0), multiplier), [atRest((0, 0), (0, 1))]
        for _ in range(10):
            states.append(transit(states[-1], [RIGHT, RIGHT]))
        assert_allclose(np.max(states, axis=0)[:, 2], [1, sheepSpeed])


class TestObserving:
    STATE = np.array([[1, 2, 3, 4], [10, 20, 30, 40], [5, 5, 6, 7], [-1, -1, 8, 9], [0, 100, 0, 0]], float)

    @pytest.mark.parametrize(
        ("agent", "pairs"),
        [
            (0, [(3, 4), (1, 2), (-1, 98), (9, 18), (4, 3), (-2, -3), (6, 7), (8, 9)]),
            (2, [(6, 7), (5, 5), (-5, 95), (-4, -3), (5, 15), (-6, -6), (8, 9)]),
        ],
    )
    def test_an_agent_sees_itself_then_blocks_wolves_sheep_and_the_sheeps_velocities(self, agent, pairs):
        assert_array_equal(Observe(agent, [0, 1], [2, 3], [4], getPos, getVel)(self.STATE), np.ravel(pairs))

    def test_all_views_are_listed_in_order(self):
        assert ObserveAll([np.min, np.max])(self.STATE) == [-1, 100]

    @pytest.mark.parametrize(("cast", "sizes"), [(Cast(3, 1, 2), [16, 16, 16, 14]), (Cast(1, 1, 0), [8, 6])])
    def test_views_differ_in_size(self, cast, sizes):
        assert [len(view) for view in buildObserve(cast)(np.zeros((len(cast.roles), 4)))] == sizes


class TestRewards:
    # Wolf 0 touches both sheep, wolf 1 the first sheep, and wolf 2 only wolf 0 and the block.
    CAST = Cast(3, 2, 1)
    HUDDLE = atRest((0, 0), (0.2, 0), (0, 0.1), (0.1, 0), (-0.1, 0), (0, 0.2))
    APART = atRest((-0.8, -0.8), (-0.8, 0.8), (0.8, 0.8), (0.8, -0.8), (0, 0.5), (0, 0))

    @pytest.mark.parametrize(("distance", "touches"), [(0, True), (0.749, True), (0.75, False), (2, False)])
    def test_discs_touch_when_nearer_than_their_radii(self, distance, touches):
        assert IsCollision(getPos)([0, 0, 9, 9], [0, distance, 0, 0], 0.5, 0.25) == touches

    def test_touches_pair_a_wolf_with_a_sheep(self):
        assert self.CAST.findTouches(self.HUDDLE).tolist() == [[1, 1], [1, 0], [0, 0]]

    def test_rewards_read_the_next_state(self):
        rewards = [reward(self.APART, None, self.HUDDLE) for reward in rewardsOf(self.CAST)]
        assert rewards == [[30, 30, 30], [20, 10, 0], [-20, -10]]

    def test_agents_far_apart_touch_nothing_not_even_themselves(self):
        rewards = [reward(self.HUDDLE, None, self.APART) for reward in rewardsOf(self.CAST)]
        assert rewards == [[0, 0, 0], [0, 0, 0], [0, 0]]

    def test_amounts_and_the_penalty_can_be_swapped(self):
        teams, step = ([0, 1, 2], [3, 4], self.CAST.sizes), (None, None, self.HUDDLE)
        assert RewardWolf(*teams, IsCollision(getPos), 1)(*step) == [3, 3, 3]
        assert RewardWolfIndividual(*teams, IsCollision(getPos), 1)(*step) == [2, 1, 0]
        assert RewardSheep(*teams, getPos, IsCollision(getPos), lambda position: 0, 3)(*step) == [-6, -3]

    @pytest.mark.filterwarnings("error")
    @pytest.mark.parametrize(
        ("position", "penalty"),
        [((0.9, -0.5), 0), ((0.95, 0.8), 0.5), ((-1, 0), 1), ((0, 2), np.e**2), ((10, 10), 20), ((-1e6, -0.92), 10.2)],
    )
    def test_straying_costs_more_and_more_up_to_10_an_axis(self, position, penalty):
        assert PunishForOutOfBound()(position) == pytest.approx(penalty)

    def test_a_sheep_pays_for_touches_and_for_its_own_straying(self):
        sheep = rewardsOf(Cast(1, 2, 0))[2]
        assert_allclose(sheep(None, None, atRest((1.05, 0), (0.95, 0), (0, 0))), [-10.5, 0])

    @pytest.mark.parametrize(
        ("wolfPath", "length", "touches"),
        [
            ([-0.3, -0.2, -0.1, 0, 0.1, 0.2], 5, 3),
            ([0, 1, 1, 1, 1, 1], 5, 0),  # the start is no step
            ([1, 1, 0, 0, 0, 0], 2, 1),  # an ended episode repeats its last state
        ],
    )
    def test_each_played_step_of_contact_counts_one_touch(self, wolfPath, length, touches):
        states = np.array([[atRest((x, 0), (0, 0)) for x in path] for path in (wolfPath, [1] * 6)])
        recording = Recording(states, [], np.zeros((2, 5, 2)), np.array([length, 5]))
        assert CountTouches(Cast(1, 1, 0).findTouches)(recording).tolist() == [touches, 0]


class TestScripts:
    def test_a_pursuer_spends_its_whole_force_toward_the_nearest_sheep(self):
        assert_allclose(Pursue(0, [1, 2])(atRest((0, 0), (2, 2), (-0.3, 0.1)), None), [0, 0, 0.75, 0.25, 0], atol=1e-9)

    def test_a_pursuer_on_top_of_its_sheep_stays(self):
        assert_allclose(Pursue(0, [1])(np.zeros((2, 4)), None), STAY)

    def test_a_sheep_flees_the_nearest_wolf(self):
        assert_allclose(Flee(2, [0, 1])(atRest((0.5, 0), (0, 0.2), (0, 0)), None), DOWN, atol=1e-9)

    @pytest.mark.parametrize(("halfWidth", "action"), [(1, LEFT), (2, RIGHT)])
    def test_a_fleeing_sheep_turns_back_at_the_edge(self, halfWidth, action):
        assert_allclose(Flee(1, [0], halfWidth)(atRest((0.5, 0), (1, 0)), None), action, atol=1e-9)

    def test_random_actions_sum_to_one_and_favour_nothing(self):
        actions = actRandomly(np.zeros((5000, 3, 4)), np.random.default_rng(0))
        assert_allclose(actions.sum(axis=-1), 1)
        assert_allclose(actions.mean(axis=0), 0.2, atol=0.02)
        assert actRandomly(np.zeros((3, 4)), np.random.default_rng(0)).shape == (5,)

    def test_matchups_script_the_agents_that_they_name(self):
        pursuers = {0: Pursue(0, [2]), 1: Pursue(1, [2])}
        assert chaseMatchups([0, 1], [2], 3) == {
            "randomSheep": {2: actRandomly},
            "pursuingWolves": pursuers,
            "fleeingSheep": {2: Flee(2, [0, 1], 3)},
            "randomWolves": {0: actRandomly, 1: actRandomly},
            "randomOnRandom": {0: actRandomly, 1: actRandomly, 2: actRandomly},
            "pursuersOnRandom": {**pursuers, 2: actRandomly},
        }


def test_a_cast_lists_wolves_then_sheep_then_blocks():
    cast = Cast(2, 1, 2)
    assert [list(rows) for rows in (cast.wolvesID, cast.sheepsID, cast.blocksID)] == [[0, 1], [2], [3, 4]]
    assert (cast.numAgents, cast.sizes) == (3, [0.075, 0.075, 0.05, 0.2, 0.2])


def test_a_scene_gives_each_body_its_true_size():
    bodies = [{"role": "wolf", "radius": 0.075}, {"role": "block", "radius": 0.2}]
    assert describeScene(["wolf", "block"], walls=1) == {
        "kind": "discs",
        "bodies": bodies,
        "stepSeconds": 0.1,
        "walls": 1,
    }


@pytest.mark.parametrize("cast", [Cast(1, 1, 0), Cast(3, 1, 2), Cast(2, 4, 3)], ids=str)
class TestProperties:
    def crowd(self, cast, worlds):
        """Give read-only states and actions, so that a piece that writes to its input fails."""
        rng = np.random.default_rng(0)
        states = rng.uniform(-1, 1, (*worlds, len(cast.roles), 4)) * [0.25, 0.25, 1.5, 1.5]
        states[..., :2] += rng.uniform(-1, 1, (*worlds, 1, 2))
        states[..., cast.numAgents :, 2:] = 0
        actions = rng.dirichlet([0.3] * 5, (cast.numAgents, *worlds))
        states.flags.writeable = actions.flags.writeable = False
        return states, actions

    def everything(self, cast, state, actions):
        """List what each piece gives, every entry with the worlds' axes first."""
        matchups = chaseMatchups(cast.wolvesID, cast.sheepsID)
        scripts = matchups["pursuingWolves"] | matchups["fleeingSheep"]
        return [
            buildTransit(cast)(state, actions),
            *buildObserve(cast)(state),
            *(earned for reward in rewardsOf(cast) for earned in reward(state, actions, state)),
            *(script(state, None) for script in scripts.values()),
        ]

    @pytest.mark.parametrize("worlds", [(1,), (2,), (4,), (5,), (6,), (9,), (3, 4)])
    def test_a_batch_equals_its_worlds_one_by_one_and_inputs_are_unchanged(self, cast, worlds):
        states, actions = self.crowd(cast, worlds)
        together = self.everything(cast, states, actions)
        for world in np.ndindex(worlds):
            alone = self.everything(cast, states[world], actions[:, *world])
            for ofBatch, ofOne in zip(together, alone, strict=True):
                assert_allclose(ofBatch[world], ofOne, atol=1e-12, strict=True)

    def test_plain_lists_serve_as_well_as_arrays(self, cast):
        state, actions = self.crowd(cast, ())
        fromLists = self.everything(cast, state.tolist(), actions.tolist())
        for ofList, ofArray in zip(fromLists, self.everything(cast, state, actions), strict=True):
            assert_array_equal(ofList, ofArray)

    @pytest.mark.filterwarnings("error")
    @pytest.mark.parametrize("spread", [0, 1e-200, 1e-13, 1e6])
    def test_all_is_finite_on_one_point_and_far_apart(self, cast, spread):
        states, actions = self.crowd(cast, (10,))
        assert all(np.isfinite(result).all() for result in self.everything(cast, states * spread, actions))

    def test_blocks_stay_and_speeds_keep_under_their_caps(self, cast):
        states, actions = self.crowd(cast, (500,))
        nextStates = buildTransit(cast)(states, actions)
        assert_array_equal(nextStates[:, cast.numAgents :], states[:, cast.numAgents :])
        fastest = np.linalg.norm(getVel(nextStates), axis=-1).max(axis=0)
        assert_allclose(fastest, [1] * cast.numWolves + [1.3] * cast.numSheeps + [0] * cast.numBlocks)

    def test_contacts_between_free_bodies_cancel(self, cast):
        states, _ = self.crowd(cast, (500,))
        apply = ApplyEnvironForce(len(cast.roles), [True] * len(cast.roles), cast.sizes, GetCollisionForce(), getPos)
        forces = apply(np.zeros_like(getPos(states)), states)
        assert np.abs(forces).max() > 1
        assert_allclose(forces.sum(axis=-2), 0, atol=1e-10)

    def test_each_wolfs_shared_reward_is_the_sum_of_the_individual_ones(self, cast):
        states, actions = self.crowd(cast, (500,))
        shared, individual, _ = (np.array(reward(states, actions, states)) for reward in rewardsOf(cast))
        assert individual.any()
        assert (shared == individual.sum(axis=0)).all()


def test_a_scene_takes_the_radii_of_other_roles_and_sizes():
    bodies = describeScene(["dog", "sheep", "wolf"], radii={"dog": 0.1, "sheep": 0.02})["bodies"]
    assert [body["radius"] for body in bodies] == [0.1, 0.02, 0.075]
    with pytest.raises(ValueError, match="'dog'.*radii"):
        describeScene(["dog"])
