"""Train on a Gymnasium or PettingZoo environment, with a learner and settings picked from its spaces and teams."""

import sys
from collections.abc import Sequence

from rlcompose.conditions import parseCondition
from rlcompose.exec.experiment import SCRIPTS, loadExperiment, readCommandLine
from rlcompose.exec.experiment.picks import DEFAULT_STEPS, pickFor
from rlcompose.process.console import reportErrors, say
from rlcompose.process.signals import RESUMABLE

__all__ = ["main"]

KEYS = f"""the usual keys:
  env=ID             A Gymnasium id such as Hopper-v5, a PettingZoo id such as sisl/multiwalker-v10, MODULE:ID to
                     import a module first, or a module with a parallel_env.
  maxSteps={DEFAULT_STEPS:<9} Steps to play. A larger number extends a finished run.
  targetReturn=R     Stop early, once validation reaches this mean return.
  seed=0             Fixes every random draw of the run.
  envArguments={{}}    Keyword arguments for the environment, such as {{"N":4}}.
  learner=NAME       Another algorithm than the one that would be picked.

Any key of `trainDDPG --help` (Gymnasium) or `trainPettingZoo --help` (PettingZoo) overrides what is picked.
--dry-run shows the picks and trains nothing."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    arguments = readCommandLine(__doc__, KEYS, argv)

    def work() -> None:
        picks = pickFor(parseCondition(arguments.condition, SCRIPTS / "conditions"))
        arguments.out = arguments.out or picks.defaultFolder()
        picks = picks if arguments.fresh else picks.keptIn([arguments.out])
        say(picks.describe())
        loadExperiment(picks.script).obey(picks.settings, arguments)

    return reportErrors(work, RESUMABLE)


if __name__ == "__main__":
    sys.exit(main())
