"""Let people steer agents in the browser, while a run's policies play the others. Each trial is recorded."""

import argparse
import asyncio
import gc
import hashlib
import sys
import threading
import time
import webbrowser
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcompose.conditions import parseCondition
from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import StoredRun, loadRun
from rlcompose.keys.parsing import readFile
from rlcompose.loop.evaluation import checkPoliciesFit
from rlcompose.play.protocol import Protocol
from rlcompose.play.register import RUNS, Register
from rlcompose.play.steering import Control, Steer
from rlcompose.play.trial import Game, Trial
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.process.signals import Interrupted
from rlcompose.run import prepareProcess
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import stayingIn, writeJson
from rlcompose.storage.locks import locked
from rlcompose.storage.names import nameAfter, nameBodies
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.snapshots import findInRun, splitSnapshot

__all__ = ["main"]

STOPPED = "stopped; all finished trials and answers are saved"
BUSIEST, SENDING_SECONDS, MOST_AT_ONCE = 0.6, 0.0004, 400
"""The share of a core that trials may take, and what a step's messages cost for each person."""


def findAgent(run: StoredRun, name: str | None) -> int:
    """Find an agent by its body's name, its role, its team or its number. By default a sheep, or the first mover."""
    world = run.world
    agents = range(len(world.actionSpaces))
    roles = [body["role"] for body in world.scene["bodies"]][: len(agents)]
    names = {team: members[0] for team, members in world.teams.items() if members}
    names |= {role: roles.index(role) for role in roles} | dict(zip(nameBodies(roles), agents, strict=False))
    known = {own.casefold(): agent for own, agent in names.items()} | {str(agent): agent for agent in agents}
    if name is None:
        return (
            known["sheep"]
            if "sheep" in known
            else next((own for own in agents if Steer.of(run.buildWorld, own).moves), 0)
        )
    if (key := name.strip().casefold()) not in known:
        raise BadInput(f"{run.name} has no agent {name[:80]!r}; choose from {', '.join(names)}, or a number from 0")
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
    protocol = Protocol.fromSettings(content | parseCondition(arguments.keys) | chosen)
    protocol.check()
    return protocol, source.resolve().parent


def gameOf(name: str, run: StoredRun, protocol: Protocol) -> Game:
    """Ready a run for a protocol's trials, or refuse one that cannot be played."""
    if (world := run.world).scene.get("kind") != "discs":
        raise BadInput(f"{name} cannot be played: only an environment whose scene is of discs can")
    checkPoliciesFit(run.policies, world, name)
    agents = [findAgent(run, own) for own in protocol.agent or [None]]
    if len(set(agents)) < len(agents):
        raise BadInput(f"{' and '.join(protocol.agent)} name one agent twice; name each body, as in wolf0,wolf1")
    return Game(
        name, run.buildWorld, run.policies, agents, max(round(protocol.seconds / world.scene["stepSeconds"]), 1)
    )


def _digestOf(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16] if file.is_file() else ""


def _armOf(protocol: Protocol, runs: Mapping[str, StoredRun], script: str | None) -> Any:
    from rlcompose.visualize.play.desk import Arm
    from rlcompose.visualize.play.screens import Stage

    games = [gameOf(name, runs[name], protocol) for name in protocol.runs]
    for game in games:
        Stage(Trial(game, 0), game.agents if protocol.sameScreen else game.agents[:1], protocol.hide).describe()
    design = protocol.design() | {"agent": [own.agents if len(own.agents) > 1 else own.agents[0] for own in games]}
    design["training"] = [_digestOf(findInRun(runs[name].name, "policies", None)) for name in protocol.runs]
    return Arm(protocol, games, design | {"script": script and _digestOf(Path(script))})


def capacityFor(game: Game) -> int:
    """Time a few steps, and give the number of people whose trials one core can then keep on time."""
    trial, seconds = Trial(game, 0), list[float]()
    while not trial.isOver and len(seconds) < 20:
        began = time.process_time()
        trial(dict.fromkeys(game.agents, Control()))
        seconds.append(time.process_time() - began)
    each = sorted(seconds)[len(seconds) // 2] + SENDING_SECONDS
    return min(max(int(BUSIEST * trial.world.scene["stepSeconds"] / each), len(game.agents)), MOST_AT_ONCE)


def _warnOfLongTrials(games: Sequence[Game], runs: Mapping[str, StoredRun]) -> None:
    for name, numSteps in {game.name: game.numSteps for game in games}.items():
        if numSteps > (trained := runs[name].world.maxTimeStep):
            say(f"note: a trial has {numSteps:,} steps, and {name} was trained on episodes of {trained:,}")


def _play(arguments: argparse.Namespace) -> None:
    from rlcompose.visualize.play.desk import Desk  # late, to keep --help quick
    from rlcompose.visualize.play.lab import Lab
    from rlcompose.visualize.play.server import Site, listen, serve

    if not 0 <= arguments.port < 2**16:
        raise BadInput(f"--port must be from 0 to 65535, not {arguments.port}")
    public = arguments.public and Site.behindProxy(arguments.public, arguments.port)
    prepareProcess(1)
    protocol, beside = _readProtocol(arguments)
    names = [name for own in protocol.byCondition().values() for name in own.runs]
    folders = {name: beside / name if _isRun(beside / name) else Path(name) for name in names}
    areOwn = {name: readCondition(splitSnapshot(folder)[0])["ownScript"] for name, folder in folders.items()}
    isAnyOwn = any(areOwn.values())
    runs = {
        name: loadRun(folders[name], arguments.script if areOwn[name] or not isAnyOwn else None) for name in folders
    }
    arms = {name: _armOf(own, runs, arguments.script) for name, own in protocol.byCondition().items()}
    games = [game for arm in arms.values() for game in arm.games]
    fewest, capacity = max(arm.protocol.groupSize for arm in arms.values()), arguments.capacity
    if capacity is not None and not fewest <= capacity <= MOST_AT_ONCE:
        raise BadInput(f"--capacity must be from {fewest} to {MOST_AT_ONCE} here")
    capacity = capacity or min(map(capacityFor, games))
    name = arguments.source.resolve().name if _isRun(arguments.source) else arguments.source.stem
    out = arguments.out or Path("played", f"{name}_{nameAfter({'as': arguments.agent})}" if arguments.agent else name)
    checkOutputs(out / "participants", inputs=[arguments.source, arguments.script])

    def announce(address: str) -> None:
        print(address, flush=True)
        behind = f" through a proxy to port {arguments.port}, for up to {capacity} people at once" * bool(public)
        say(f"open that address to play{behind}; trials are saved in {out}; Ctrl-C stops")
        if arguments.browser and not public:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    async def work() -> int:
        lab = Lab(Desk(protocol, arms, register, bool(public)), capacity)
        return await serve(lab, public or Site.onThisMachine(listener.getsockname()[1]), listener, announce)

    with listen(arguments.port) as listener, locked(out / ".lock", doing="playing"), stayingIn(out):
        (register := Register(out)).checkDesigns({name: arm.design for name, arm in arms.items()})
        register.finishInterrupted()
        writeJson(
            out / RUNS, "playedRuns", {"runs": {name: str(folder.absolute()) for name, folder in folders.items()}}
        )
        _warnOfLongTrials(games, runs)
        import pandas  # noqa: F401 (now, so that the first trial's saving does not hold up the others)

        gc.freeze()  # a full collection would walk through all the libraries, and make every trial late
        signalNumber = asyncio.run(work())
    raise Interrupted(signalNumber, STOPPED)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__, Protocol.describe())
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
        help="a body such as wolf1, a role, a team or a number, or for several people wolf0,wolf1 (default: a sheep)",
    )
    add("--out", type=Path, metavar="DIR", help="where each participant gets a folder (default: under played/)")
    add("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: any that is free)")
    add("--public", metavar="URL", help="the address at which your reverse proxy offers the page; it needs --port")
    add("--capacity", type=int, metavar="N", help="people at once, past whom newcomers wait (default: by a timing)")
    add("--no-browser", dest="browser", action="store_false", help="only print the address")
    add("--script", metavar="FILE", help="the script of your own that made the run")
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _play(arguments), STOPPED)


if __name__ == "__main__":
    sys.exit(main())
