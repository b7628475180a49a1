"""`rlcompose NAME ...` runs the script of that name."""

import importlib
import sys
from collections.abc import Sequence
from importlib.metadata import version

from rlcompose.exec.experiment import BUILT_IN, loadExperiment
from rlcompose.process.console import Parser

TOOLS = dict.fromkeys(["train", "evaluate", "crossPlay", "exploit", "clone", "play", "export", "sweep"], "exec")
TOOLS |= dict.fromkeys(["played", "behaviour", "imaginedWe", "dropReplay", "solveGraph"], "exec")
TOOLS |= dict.fromkeys(["showTrajectory", "plotLearning", "report", "handoverTradeoff"], "visualize")
COMMANDS = """Train:
  train             any Gymnasium or PettingZoo environment, with settings picked for it
  trainMADDPG       wolves and sheep, with any multi-agent algorithm
  trainPettingZoo   a PettingZoo environment, with settings of your choice
  trainDDPG         the pendulum or a Gymnasium environment, with settings of your choice
  sweep             every condition and seed of a study
  clone             a policy that imitates recorded agents or people

Look at the results:
  evaluate          score a run against its baselines, or over a grid of settings
  showTrajectory    animate a run's episodes
  plotLearning      draw learning curves
  report            write a study's findings, statistics and figures as a web page
  crossPlay         play several runs against each other
  exploit           train new opponents against a run, to see how much they gain
  behaviour         draw where agents go, what they expect and how they share a hunt
  imaginedWe        let trained wolves infer a shared goal among several sheep

Run experiments with people:
  play              let people play with or against a run, in a browser
  played            show who has played, and write their data as tables

Other tasks that come with rlcompose:
  trainParticle     the six scenarios of the MADDPG paper
  trainIterSheep    two packs of wolves that take turns against one sheep
  trainWalls        the chase inside walls, in MuJoCo
  trainLeash        a wolf on a leash, in MuJoCo
  trainNewcomer     agents that join a trained team
  trainGraphDQN     vertex cover and maximum cut; solveGraph applies the result to your graph
  trainHandover     handover between base stations; handoverTradeoff draws a study of it
  trainDispatch     dispatch of ride-hailing orders

Manage runs:
  export            write a run's policies as ONNX models
  dropReplay        free the disk space of a finished run's replay buffer"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = Parser("Run one of rlcompose's commands. `rlcompose NAME --help` explains each.", COMMANDS)
    parser.add_argument(
        "name", choices=list(dict.fromkeys(["train", *BUILT_IN, *TOOLS])), metavar="NAME", help="one of those below"
    )
    parser.add_argument("--version", action="version", version=f"rlcompose {version('rlcompose')}")
    name = parser.parse_args(words[:1]).name
    if argv is None:
        sys.argv[0] += f" {name}"  # argparse names the program after this
    if name in TOOLS:
        return importlib.import_module(f"rlcompose.{TOOLS[name]}.{name}").main(words[1:])
    return loadExperiment(name).main(words[1:])
