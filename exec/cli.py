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


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = Parser("Run one of rlcompose's scripts. `rlcompose NAME --help` explains each.")
    parser.add_argument(
        "name", choices=list(dict.fromkeys(["train", *BUILT_IN, *TOOLS])), metavar="NAME", help="one of %(choices)s"
    )
    parser.add_argument("--version", action="version", version=f"rlcompose {version('rlcompose')}")
    name = parser.parse_args(words[:1]).name
    if argv is None:
        sys.argv[0] += f" {name}"  # argparse names the program after this
    if name in TOOLS:
        return importlib.import_module(f"rlcompose.{TOOLS[name]}.{name}").main(words[1:])
    return loadExperiment(name).main(words[1:])
