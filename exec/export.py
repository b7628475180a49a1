"""Write each agent's policy as an ONNX file, with its normalisation and any memory, and describe them in JSON."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from rlcompose.contracts import Choices
from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.run import prepareProcess
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import readJson, replacing, writeJson
from rlcompose.storage.names import nameBodies
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.policies import loadPolicies
from rlcompose.storage.snapshots import splitSnapshot
from rlcompose.storage.trajectories import loadTrajectories

__all__ = ["main"]

DESCRIPTION = "agents.json"
ENCODINGS = {
    "numbers": "The value at `path`, flattened row by row from its `shape`.",
    "oneHot": "A column for each of `values`. It is 1 for the value at `path`, and 0 for the others.",
    "scores": "A column for each of `values`. The value at `path` is the one whose column is highest.",
    "weights": "A weight for each choice. The weights sum to 1.",
    "infinity": "For each column in `of`: 1 if it is +inf, -1 if it is -inf, else 0. An infinite column is given as 0.",
    "mask": "For each column of the action: 1 if that choice is legal, else 0. It comes from the environment's action "
    "mask, which is at `path` in the observation, or else in the info or from action_masks().",
}
PARTS = (
    "Each part fills the columns from `start` up to, but not including, `stop`. Its `path` lists the keys and indices "
    "that lead to its value in the environment's observation or action; an empty path is the whole."
)


def _storedMeanings(source: Path, env: str | None) -> list[Any]:
    """Give what a run recorded of its environment's spaces. A run of release 0.2 needs the environment for that."""
    above = (source := splitSnapshot(source)[0]).resolve().parents
    folder = source if source.is_dir() else above[1] if above[0].name == "snapshots" else above[0]
    if (folder / "spaces.json").exists():
        return readJson(folder / "spaces.json", "spaces")["agents"]
    if not ((folder / "condition.json").exists() and readCondition(folder)["settings"].get("env")):
        return []
    from rlcompose.exec.experiment.stored import loadRun

    try:
        return list(loadRun(folder, env=env).world.meanings)
    except BadInput as error:
        say(f"warning: the export will not say which column is which part of the env's spaces: {error}")
        return []


def _namesIn(source: Path, numAgents: int) -> list[Any]:
    """Name the agents as tables do, where a run's stored episodes have a body for each."""
    if not (episodes := splitSnapshot(source)[0] / "trajectories.npz").is_file():
        return []
    stored = loadTrajectories(episodes)
    roles = [body["role"] for body in stored.scene.get("bodies", ())]
    return [{"name": name} for name in nameBodies(roles[: min(numAgents, len(stored.recording.actions))])]


def _describe(policy: Any, meanings: Any) -> dict[str, Any]:
    """Say what a policy's columns mean: in the environment's terms if they are known, and else in its own."""
    if not (space := getattr(policy, "space", None)):
        return {}
    parts: list[dict[str, Any]] = [{"start": 0, "stop": len(space.low), "encoding": "numbers"}]
    if isinstance(space, Choices):
        parts = [
            {"path": [index], "start": start, "stop": stop, "encoding": "oneHot" if space.hard else "weights"}
            | {"values": list(range(stop - start))}
            for index, (start, stop) in enumerate(pairwise(accumulate(space.sizes, initial=0)))
        ]
    about = {"actionSpace": {"kind": type(space).__name__, **asdict(space)}, "action": {"parts": parts}, **meanings}
    used = {part["encoding"] for end in ("observation", "action") for part in about.get(end, {}).get("parts", ())}
    return about | {"legend": {"parts": PARTS} | {name: ENCODINGS[name] for name in ENCODINGS if name in used}}


def _export(arguments: argparse.Namespace) -> None:
    from rlcompose.loop.portable import asOnnx  # late, to keep --help quick

    prepareProcess()
    out, policies = arguments.out, loadPolicies(arguments.run, arguments.snapshot)
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out must name a folder, and {out} is a file")
    files = [out / f"agent{agent}.onnx" for agent in range(len(policies))]
    checkOutputs(out / DESCRIPTION, *files, inputs=[arguments.run])
    if strays := sorted(set(out.glob("agent*.onnx")) - set(files)):
        raise BadInput(f"{strays[0]} is of a run with more agents; choose another --out")
    meanings = dict(enumerate(_storedMeanings(arguments.run, arguments.env) or _namesIn(arguments.run, len(files))))
    models = [asOnnx(policy, _describe(policy, meanings.get(agent, {}))) for agent, policy in enumerate(policies)]
    for file, (model, _) in zip(files, models, strict=True):
        with replacing(file) as partial:
            partial.write_bytes(model)
    agents = [{"file": file.name, **description} for file, (_, description) in zip(files, models, strict=True)]
    writeJson(out / DESCRIPTION, "export", {"agents": agents})
    print(f"Wrote {len(files)} ONNX file{'s' * (len(files) > 1)} and {out / DESCRIPTION}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    parser.add_argument("run", type=Path, help="a run folder, or a file of policies")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="the folder to write to")
    parser.add_argument("--snapshot", type=int, metavar="EPISODE", help="use policies kept by saveAllmodels")
    parser.add_argument("--env", metavar="NAME", help="for a run of release 0.2: its env again, if that is your own")
    arguments = parser.parse_args(argv)
    return reportErrors(lambda: _export(arguments))


if __name__ == "__main__":
    sys.exit(main())
