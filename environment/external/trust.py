"""Which environments a stored run may name without the user naming them again."""

import re

import gymnasium

from rlcompose.errors import BadInput

_FAMILY, _NAME = "(atari|butterfly|classic|sisl)", "[a-z][a-z0-9_]*"
PACKAGED_WORLD = re.compile(rf"(mpe2|pettingzoo\.{_FAMILY})\.{_NAME}_v[0-9]+|(mpe2?|{_FAMILY})/{_NAME}[-_]v[0-9]+")
LIBRARIES = {"Foraging": "lbforaging", "rware": "rware", "MiniGrid": "minigrid", "BabyAI": "minigrid"}
"""The well-known libraries that register Gymnasium ids, by the first word of those."""
LOADS_ITS_ARGUMENT = {"GymV21Environment-v0", "GymV26Environment-v0"}


def libraryOf(name: str) -> str:
    """Name the well-known library that registers a bare id, if there is one."""
    return LIBRARIES.get(name.partition("-")[0], "") if "-" in name else ""


def requireTrusted(env: str, trustedEnv: str | None) -> None:
    """Refuse a stored name whose making would import code of the run's choosing; nothing is imported to decide."""
    isRegistered = ":" not in env and env in gymnasium.registry and env not in LOADS_ITS_ARGUMENT
    module, _, name = env.rpartition(":")
    isWellKnown = libraryOf(name) and module in ("", libraryOf(name))
    if not (env == trustedEnv or isRegistered or isWellKnown or PACKAGED_WORLD.fullmatch(env)):
        raise BadInput(
            f"this run's environment is {env!r}, and opening a run never imports code that it names; "
            f"if you trust that code, name it again with --env {env}"
        )
