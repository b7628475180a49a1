"""Evaluating a finished run's policies again, without training."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rlcompose.contracts import NamedGenerators, World
from rlcompose.loop.evaluation import LEARNED, Evaluate, checkPoliciesFit
from rlcompose.loop.summaries import withLegend
from rlcompose.process.console import say
from rlcompose.run.extension import EXTENSION, PICTURES, SUMMARY, replaceResult
from rlcompose.run.folder import RunFolder
from rlcompose.run.showcase import recordShowcase
from rlcompose.state import Generators
from rlcompose.storage.files import readJson, writeJson
from rlcompose.storage.policies import PolicyKinds, loadPolicies
from rlcompose.storage.trajectories import saveTrajectories

_SCORES = ("format", "formatVersion", "evaluation", "intervals", "rates", "stretches")


def evaluateAgain(
    folder: RunFolder,
    buildWorld: Callable[[NamedGenerators], World],
    kinds: PolicyKinds | None,
    drawPictures: Callable[[Mapping[str, Any]], None],
) -> None:
    """Replace a finished run's scores and stored episodes. Its policies, metrics and checkpoint stay as they are."""
    path, condition = folder.path, folder.condition
    say(f"{path} has finished training; evaluating it again on {condition.evaluationEpisodes:,} episodes")
    policies, world = loadPolicies(path, kinds=kinds), buildWorld(Generators(0))
    checkPoliciesFit(policies, world, path)
    evaluate, hadPictures = Evaluate(buildWorld, condition.evaluationEpisodes), Path(path, PICTURES[0]).exists()
    summary = {key: value for key, value in readJson(path / SUMMARY, "summary").items() if key not in _SCORES}
    summary |= withLegend(evaluate(policies, [LEARNED, *world.yardsticks]), world)
    episodes = recordShowcase(evaluate, policies, next(iter(world.teams.values())))
    if folder.changes():
        summary["exact"] = False
        summary.pop("validation", None)  # the baselines under the earlier code
    shutil.rmtree(path / EXTENSION, ignore_errors=True)  # an unfinished extension writes these files again
    folder.record(trains=False)
    saveTrajectories(episodes, path / EXTENSION / "trajectories.npz")
    writeJson(path / EXTENSION / SUMMARY, "summary", summary)
    replaceResult(path)
    if condition.pictures or hadPictures:
        drawPictures(summary)
