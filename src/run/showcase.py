"""Choosing the episodes that a run stores, so that a few of them show how it plays, and not how its luck fell."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlcompose.contracts import Policy
from rlcompose.loop.evaluation import Evaluate
from rlcompose.storage.trajectories import Trajectories

PERCENTILES = (55, 75, 35, 95, 15, 45, 65, 25, 85, 5)
"""Of the first team's return. In this order the first episode is a middling one, and the first five span the range."""
MOST_PLAYED, MOST_STEPS, MOST_BYTES = 100, 10_000, 50_000_000


def recordShowcase(evaluate: Evaluate, policies: Sequence[Policy], team: Sequence[int]) -> Trajectories:
    """Give ten self-play episodes, one from each tenth of those played. Long or large ones are kept as they fall."""
    played = replace(evaluate, numEpisodes=min(evaluate.numEpisodes, len(PERCENTILES))).record(policies)
    states = played.recording.states[0]
    count = min(evaluate.numEpisodes, MOST_PLAYED, MOST_STEPS // len(states), MOST_BYTES // states.nbytes)
    if count <= len(PERCENTILES):
        return played
    played = replace(evaluate, numEpisodes=count).record(policies)
    recording = played.recording
    ranking = np.argsort(recording.rewards[..., list(team)].sum(axis=(1, 2)), kind="stable")
    chosen = ranking[np.array(PERCENTILES) * count // 100]
    kept = recording.mapped(lambda own: own[chosen])
    return replace(played, recording=kept, frames=None if played.frames is None else played.frames[chosen])
