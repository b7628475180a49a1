"""Finding out whether an environment's `state()` tells central critics more than its agents' observations do."""

import warnings
from contextlib import closing
from functools import cache

import numpy as np

from rlcompose.environment.external.checking import Findings
from rlcompose.environment.external.player import Player, playRandomly
from rlcompose.errors import oneLine

LARGEST_STATE = 4096
TRIAL_STEPS = 20


@cache
def findStateSize(findings: Findings) -> int:
    """Give the size of the state, or 0 if there is none, or if it is only the observations joined, or of no use."""
    source, about, addsNothing = findings.keeping.source, findings.description, True
    if not about.offersState:
        return 0
    try:
        with closing(Player(source)) as player:
            for answer in playRandomly(player, about, player.start(0), 0, TRIAL_STEPS):
                if not about.layout.goesOn(answer.state):
                    break
                if len(state := player.readState()) > LARGEST_STATE:
                    raise ValueError(f"it has {len(state):,} numbers, and the limit is {LARGEST_STATE:,}")
                seen = np.concatenate(about.layout.observe(answer.state))
                addsNothing &= seen.shape == state.shape and np.allclose(seen, state, rtol=1e-6, atol=0)
    except NotImplementedError:
        return 0
    except Exception as error:
        warnings.warn(f"critics do without the state() of {source.env}: {oneLine(error)}", stacklevel=1)
        return 0
    return 0 if addsNothing else len(state)
