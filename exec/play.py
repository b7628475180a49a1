"""Let a person steer one agent in the browser, while a run's policies play the others. Each trial is recorded."""

import argparse
import hashlib
import sys
import threading
import webbrowser
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rlcompose.conditions import parseCondition
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import StoredRun, loadRun
from rlcompose.keys.parsing import readFile
from rlcompose.loop.evaluation import checkPoliciesFit
from rlcompose.play.participant import Participant
from rlcompose.play.protocol import Protocol
from rlcompose.play.steering import Steer
from rlcompose.play.trial import Game, Trial
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.run import prepareProcess
from rlcompose.run.stored import readCondition
from rlcompose.storage.locks import locked
from rlcompose.storage.names import nameAfter, nameBodies
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.snapshots import findInRun, splitSnapshot

__all__ = ["main"]


def findAgent(world: World, name: str | None, run: str = "this run") -> int:
    """Find an agent by its body's name, its role, its team or its number. By default a sheep, or the first mover."""
    agents = range(len(world.actionSpaces))
    roles = [body["role"] for body in world.scene["bodies"]][: len(agents)]
    names = {team: members[0] for team, members in world.teams.items() if members}
    names |= {role: roles.index(role) for role in roles} | dict(zip(nameBodies(roles), agents, strict=False))
    known = {own.casefold(): agent for own, agent in names.items()} | {str(agent): agent for agent in agents}
    if name is None:
        return known.get("sheep", next((agent for agent in agents if Steer(world.actionSpaces[agent]).moves), 0))
    if (key := name.strip().casefold()) not in known:
        raise BadInput(f"{run} has no agent {name[:80]!r}; choose from {', '.join(names)}, or a number from 0")
    return known[key]


def _isRun(source: Path) -> bool:
    return splitSnapshot(source)[0].is_dir()


def _readProtocol(arguments: argparse.Namespace) -> tuple[Protocol, Path]:
    """Give the protocol, and the folder that its runs are relative to."""
    source = arguments.source
    content = {"runs": [source.resolve().name]} if _isRun(source) else readFile(source)
    if not isinstance(content, dict):
        raise BadInput(f"{source} must hold keys with values: {', '.join(Protocol.model_fields)}")
    chosen = {"agent": arguments.agent} if arguments.agent else {}
    return Protocol.fromSettings(content | parseCondition(arguments.keys) | chosen), source.resolve().parent


def _gameOf(name: str, run: StoredRun, protocol: Protocol) -> Game:
    if (world := run.world).scene.get("kind") != "discs":
        raise BadInput(f"{name} cannot be played: only a world whose scene is of discs can")
    checkPoliciesFit(run.policies, world, name)
    numSteps = max(round(protocol.seconds / world.scene["stepSeconds"]), 1)
    return Game(name, run.buildWorld, run.policies, findAgent(world, protocol.agent, name), numSteps)


def _digestOf(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16] if file.is_file() else ""


def _play(arguments: argparse.Namespace) -> None:
    from rlcompose.visualize.play.screens import Stage  # late, to keep --help quick
    from rlcompose.visualize.play.server import serve

    if not 0 <= arguments.port < 2**16:
        raise BadInput(f"--port must be from 0 to 65535, not {arguments.port}")
    prepareProcess()
    protocol, beside = _readProtocol(arguments)
    folders = [beside / name if _isRun(beside / name) else Path(name) for name in protocol.runs]
    areOwn = [readCondition(splitSnapshot(folder)[0])["ownScript"] for folder in folders]
    scripts = [arguments.script if isOwn or not any(areOwn) else None for isOwn in areOwn]
    games = [_gameOf(*run, protocol) for run in zip(protocol.runs, map(loadRun, folders, scripts), strict=True)]
    for game in games:
        Stage(Trial(game, 0), protocol.hide)
    name = arguments.source.resolve().name if _isRun(arguments.source) else arguments.source.stem
    out = arguments.out or Path("played", f"{name}_{nameAfter({'as': arguments.agent})}" if arguments.agent else name)
    checkOutputs(out / "participants", inputs=[arguments.source, arguments.script])
    design = protocol.model_dump(mode="json", exclude={"instructions", "agent"}) | {
        "agent": [game.agent for game in games]
    }
    design["training"] = [_digestOf(findInRun(folder, "policies", None)) for folder in folders]
    design["script"] = arguments.script and _digestOf(Path(arguments.script))

    def announce(address: str) -> None:
        print(address, flush=True)
        say(f"open that address to play; trials are saved in {out}; Ctrl-C stops")
        if arguments.browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with locked(out / ".lock", doing="playing"):
        serve(
            protocol,
            partial(Participant, protocol=protocol, games=games, out=out, design=design),
            arguments.port,
            announce,
        )


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__, f"a protocol's {Protocol.describe()}")
    add = parser.add_argument
    add(
        "source",
        metavar="RUN",
        type=Path,
        help="a run folder, a snapshot as RUN@N, or a protocol as a .toml or .json file",
    )
    add("keys", nargs="*", default=[], metavar="key=value", help="keys of the protocol, such as trials=5")
    add(
        "--as",
        dest="agent",
        metavar="AGENT",
        help="a body such as wolf1, a role, a team or a number (default: a sheep)",
    )
    add("--out", type=Path, metavar="DIR", help="where each participant gets a folder (default: under played/)")
    add("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: any that is free)")
    add("--no-browser", dest="browser", action="store_false", help="only print the address")
    add("--script", metavar="FILE", help="the script of your own that made the run")
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _play(arguments), "stopped; finished trials are saved")


if __name__ == "__main__":
    sys.exit(main())
