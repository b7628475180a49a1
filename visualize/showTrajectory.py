"""Show recorded episodes in a window, or write them as a GIF, an MP4, a web page, a PNG of trails or a CSV."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.snapshots import splitSnapshot

if TYPE_CHECKING:
    from rlcompose.storage.trajectories import Trajectories

__all__ = ["main"]

IDLE_FLAGS = {".png": ["fps", "speed"], ".csv": ["speed", "size", "view"]}
EPILOG = """parts that --hide takes:
  rope, master, walls, trails, touches, beliefs, text
  colours    draw all that moves in one colour
  sizes      draw all that moves at one size
  cues       rope, colours, sizes, trails, touches, beliefs and text at once, which leaves bare discs

examples:
  showTrajectory trainedModels/myRun --out hunt.gif
  showTrajectory trainedModels/myLeash --everyFrame --hide cues master --episodes 1 --out stimulus.mp4
  showTrajectory old.pickle numWolves=2 numSheeps=1 numBlocks=0 --out trails.png"""


def _buildParser() -> Parser:
    parser = Parser(__doc__, EPILOG)
    add = parser.add_argument
    add("source", metavar="SOURCE", type=Path, help="a run folder, a trajectories.npz or an old pickled chase")
    add(
        "keys",
        metavar="key=value",
        nargs="*",
        default=[],
        help="a pickle's numWolves (3), numSheeps (1), numBlocks (2)",
    )
    add("--out", metavar="FILE", type=Path, help=".gif, .mp4, .html, .png or .csv; without it, a window or else a GIF")
    add("--episodes", metavar="N", type=int, help="how many to show (5; 6 in a PNG; all in a CSV)")
    add("--first", metavar="K", type=int, default=0, help="the first episode to show, counting from 0")
    add("--snapshot", metavar="EPISODE", type=int, help="show the policies that saveAllmodels kept at this episode")
    add("--everyFrame", action="store_true", help="play every physics frame, where a step has several")
    add("--fps", metavar="N", type=float, help="frames a second, with discs drawn between their steps (30 in an MP4)")
    add("--hide", metavar="PART", nargs="+", action="extend", default=[], help="parts to leave out; see below")
    add("--speed", metavar="X", type=float, default=1.0, help="a factor on true speed (1)")
    add("--size", metavar="PIXELS", type=int, default=560, help="the picture's width (560)")
    add("--view", metavar="H", type=float, help="show the square from -H to H, not one fitted to each episode")
    add("--env", metavar="NAME", help="the run's env, named again where it comes from a module of your own")
    add("--script", help=argparse.SUPPRESS)
    return parser


def _load(source: Path, keys: Sequence[str], snapshot: int | None) -> "Trajectories":
    if source.is_dir() or source.suffix.lower() == ".npz" or snapshot is not None or splitSnapshot(source)[1]:
        from rlcompose.storage.trajectories import loadTrajectories

        if keys:
            raise BadInput(f"{keys[0]!r} would do nothing: only a pickle needs keys, and {source} has its own scene")
        return loadTrajectories(source, snapshot)

    from rlcompose.conditions import parseCondition
    from rlcompose.environment.particle import Cast
    from rlcompose.visualize.scenes.oldPickles import TeamSizes, loadOldChase

    return loadOldChase(source, Cast(**TeamSizes.fromSettings(parseCondition(keys)).settings()))


def _show(options: argparse.Namespace) -> None:
    from rlcompose.visualize.animation import Look, saveAnimation, showAnimation

    if options.script is not None:
        raise BadInput("leave out --script: evaluate needs it, but drawing reads only the recorded episodes")
    hide = [part.replace("colors", "colours") for word in options.hide for part in word.split(",") if part]
    look = Look(hide=hide, **{key: getattr(options, key) for key in ("everyFrame", "fps", "speed", "size", "view")})
    source = options.source.resolve()
    name = source.name if source.is_dir() else source.stem
    out = options.out or Path(f"{name}.gif")
    checkOutputs(out, inputs=[source] if source.is_file() or (source / "condition.json").exists() else [])
    for flag in IDLE_FLAGS.get(out.suffix.lower(), ()):
        if getattr(look, flag) != getattr(Look, flag):
            raise BadInput(f"--{flag} would do nothing in a {out.suffix} file; leave it out")
    trajectories = _load(options.source, options.keys, options.snapshot)
    usual = {".png": 6, ".csv": None}.get(out.suffix.lower(), 5)
    numEpisodes = usual if options.episodes is None else options.episodes
    draw = saveAnimation if options.out else showAnimation
    draw(trajectories, out, numEpisodes, first=options.first, look=look, title=name, trustedEnv=options.env)
    if options.out:
        print(f"Wrote {out}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script and give its exit status."""
    options = _buildParser().parse_intermixed_args(argv)
    return reportErrors(lambda: _show(options))


if __name__ == "__main__":
    sys.exit(main())
