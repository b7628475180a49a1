"""The usual wiring of the walled arena."""

import os
from functools import lru_cache, partial

import numpy as np

from rlcompose.contracts import Array, Rng, neverTerminal
from rlcompose.environment.mujoco.builders import buildWallsXml, framesPerStep
from rlcompose.environment.mujoco.checks import checkWallsModel
from rlcompose.environment.mujoco.resets import IsOverlap, ResetUniformWithoutXPos, SampleBlockState
from rlcompose.environment.mujoco.simulation import MjSim, load_model_from_xml, loadModelFromFile
from rlcompose.environment.mujoco.transitions import TransitionFunction
from rlcompose.environment.particle.cast import RADII, Cast
from rlcompose.environment.particle.physics import ReshapeAction
from rlcompose.errors import BadInput

BLOCK_SPACING = 0.6


def buildWallsSimulation(
    cast: Cast, hasWalls: float = 1.0, dt: float = 0.02, xmlFile: str | os.PathLike[str] | None = None
) -> MjSim:
    """Compile our arena, or the user's file once it is found to agree with the settings."""
    ours = buildWallsXml(cast.numWolves, cast.numSheeps, cast.numBlocks, hasWalls, dt)  # refuses impossible settings
    if not xmlFile:
        return MjSim(load_model_from_xml(ours))
    model = loadModelFromFile(xmlFile)
    try:
        checkWallsModel(model, cast, hasWalls, dt)
    except BadInput as error:
        raise BadInput(f"{xmlFile}: {error}") from error
    return MjSim(model)


def buildWallsReset(
    simulation: MjSim, cast: Cast, hasWalls: float, *, rng: Rng, clearStarts: bool = True
) -> ResetUniformWithoutXPos:
    """Wire starts at rest: agents within ±0.8h, blocks within ±0.7h and 0.6 apart, where h is 1 without walls.

    With `clearStarts`, no agent overlaps a block.
    """
    h = hasWalls or 1.0
    if not _blocksFit(cast.numBlocks, h):
        raise BadInput(
            f"numBlocks={cast.numBlocks} is too many for hasWalls={hasWalls:g}: blocks are scattered within "
            f"±{0.7 * h:g}, {BLOCK_SPACING} apart. Lower numBlocks or raise hasWalls"
        )
    sampleBlocks = _scatterBlocks(cast.numBlocks, h, rng, maxTries=100_000)
    samplePositions = partial(_within, 0.8 * h, 2 * cast.numAgents, rng)
    clearances = np.add(cast.sizes[: cast.numAgents], RADII["block"]) if clearStarts else 0
    return ResetUniformWithoutXPos(
        simulation, cast.numAgents, cast.numBlocks, samplePositions, _atRest, sampleBlocks, clearances=clearances
    )


def buildWallsTransit(
    simulation: MjSim, cast: Cast, sheepSpeedMultiplier: float = 1.0, *, visualize: bool = False
) -> TransitionFunction:
    """Wire steps of 0.1 s with a gain of 5, which the multiplier scales for sheep."""
    numFrames = framesPerStep(simulation.model.opt.timestep)
    scales = [1.0] * cast.numWolves + [sheepSpeedMultiplier] * cast.numSheeps
    return TransitionFunction(
        simulation, cast.numAgents, numFrames, visualize, neverTerminal, ReshapeAction(), forceScales=scales
    )


def _within(reach: float, size: int, rng: Rng) -> Array:
    return rng.uniform(-reach, reach, size)


def _atRest() -> tuple[float, float]:
    return 0.0, 0.0


def _scatterBlocks(numBlocks: int, h: float, rng: Rng, maxTries: int) -> SampleBlockState:
    samplePosition = partial(_within, 0.7 * h, 2, rng)
    return SampleBlockState(numBlocks, samplePosition, _atRest, IsOverlap(BLOCK_SPACING), maxTries=maxTries)


@lru_cache
def _blocksFit(numBlocks: int, h: float) -> bool:
    """Rehearse on a fiftieth of a reset's tries, so that an arena which passes never runs out of them in training."""
    rehearse = _scatterBlocks(numBlocks, h, np.random.default_rng(0), maxTries=2_000)
    try:
        for _ in range(10):
            rehearse()
    except BadInput:
        return False
    return True
