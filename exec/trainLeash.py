"""Train a wolf, a sheep and the master who holds the wolf on a leash, with MADDPG in MuJoCo."""

import sys

import rlcompose as rl
from rlcompose.conditions import MADDPGCondition, NonNegative, Positive, Steps
from rlcompose.contracts import NamedGenerators
from rlcompose.environment import particle
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import XmlFile
from rlcompose.exec.trainMADDPG import train

__all__ = ["experiment"]

AIMS = particle.CHASE_AIMS | {"master": "Hold the wolf back by its leash, since its touches cost you points."}


class Condition(MADDPGCondition):
    maxTimeStep: Steps = 25
    """Steps in an episode, of 0.2 s each."""
    damping: NonNegative = 0.0
    """The damping of the three agents' joints."""
    frictionloss: NonNegative = 0.4
    """The dry friction of the three agents' joints."""
    masterForce: NonNegative = 1.0
    """The gain from the master's action to its force. The wolf's and the sheep's is 5."""
    leashLength: Positive = 0.6
    """The length of the taut rope."""
    masterMass: Positive = 1.0
    """The master's mass. The wolf's and the sheep's is 1."""
    xmlFile: XmlFile = None
    """A MuJoCo model of your own, which leashLength and masterMass must describe."""
    saveAllmodels: bool = True


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    from rlcompose.environment import mujoco  # here, to keep --help quick

    simulation = mujoco.buildLeashSimulation(
        condition.damping, condition.frictionloss, condition.leashLength, condition.masterMass, condition.xmlFile
    )
    transit = mujoco.buildLeashTransit(simulation, condition.masterForce)
    wolf, sheep, master, sizes = [0], [1], [2], mujoco.LEASH_SIZES
    getPos, getVel = particle.getPosFromAgentState, particle.getVelFromAgentState
    isCollision = particle.IsCollision(getPos)
    rewardWolf = particle.RewardWolf(wolf, sheep, sizes, isCollision)
    rewardSheep = particle.RewardSheep(wolf, sheep, sizes, getPos, isCollision, particle.PunishForOutOfBound())
    touches = particle.measureTouches(particle.FindTouches(wolf, sheep, sizes, isCollision))
    world = rl.World(
        reset=mujoco.buildLeashReset(simulation, condition.leashLength, rng=generators("reset")),
        transit=transit,
        reward=particle.JoinRewards([rewardWolf, rewardSheep, mujoco.RewardMaster(rewardWolf)]),
        observe=particle.ObserveAll(
            [particle.Observe(agent, wolf, sheep, master, getPos, getVel) for agent in range(3)]
        ),
        maxTimeStep=condition.maxTimeStep,
        actionSpaces=[rl.Choices((5,))] * 3,
        teams={"wolves": wolf, "sheep": sheep, "master": master},
        measures={"touches": touches, "subtlety": mujoco.measureSubtlety(wolf, sheep)},
        matchups=particle.chaseMatchups(wolf, sheep),
        scene=particle.describeScene(mujoco.LEASH_ROLES, stepSeconds=0.2, walls=1.0, rope=mujoco.LEASH_ROPE, aims=AIMS),
        physicsFrames=transit.frames,
    )
    return particle.withPushes(world, [5, 5, condition.masterForce])


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
