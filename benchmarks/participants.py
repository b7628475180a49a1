"""How many people one core can serve: simulated pages play the pretrained chase, and late steps are counted.

The server has the first core, and the pages the others. Each page acknowledges every step, steers anew at every second
one, and answers a question after each trial.
"""

import argparse
import asyncio
import json
import os
import random
import secrets
import subprocess
import tempfile
import time
from pathlib import Path

import aiohttp
import numpy as np
from measuring import ROOT, command

from rlcompose import loadTrajectories
from rlcompose.play.trial import LATE

ARRIVING_SECONDS = 5


async def visit(session: aiohttp.ClientSession, address: str, number: int, gaps: list[float]) -> bool:
    """Go through a visit, note the seconds between the steps' arrivals, and tell whether it waited for a place."""
    rng, lastAt, hasWaited = random.Random(number), None, False
    await asyncio.sleep(ARRIVING_SECONDS * rng.random())
    async with session.ws_connect(f"{address}socket", origin=address.rsplit("/", 2)[0]) as socket:
        await socket.send_json({"hello": {"id": str(number), "token": (token := secrets.token_hex(16)), "tab": token}})
        async for own in socket:
            if (show := (message := json.loads(own.data))["show"]) == "end":
                return hasWaited
            if show == "step" and message["isStep"]:
                gaps += [time.monotonic() - lastAt] if lastAt and message["step"] > 1 else []
                lastAt = time.monotonic()
                await socket.send_json({"seen": [message["step"], 60]})
                if message["step"] % 2:
                    await socket.send_json({"inputs": [{"target": [rng.uniform(-1, 1), rng.uniform(-1, 1)]}]})
            elif show in ("ready", "result", "question"):
                await socket.send_json({"reply": {"serial": message["serial"], "answer": "fine"}})
            hasWaited |= show == "waiting"
    raise SystemExit(f"the visit of page {number} was cut short")


async def crowd(address: str, numPages: int) -> tuple[list[float], int]:
    gaps: list[float] = []
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return gaps, sum(await asyncio.gather(*(visit(session, address, number, gaps) for number in range(numPages))))


def measure(numPages: int, capacity: int | None, seconds: float, core: int) -> str:
    with tempfile.TemporaryDirectory() as out:
        keys = [f"seconds={seconds}", "trials=2", "countdown=1", "question=How?", "--no-browser", "--out", out]
        keys += ["--capacity", str(capacity)] if capacity else []
        words = [
            "taskset",
            "-c",
            str(core),
            *map(str, command("exec/play.py", ROOT / "trainedModels/pretrained/chase", *keys)),
        ]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                gaps, numWaited = asyncio.run(crowd(server.stdout.readline().strip(), numPages))  # type: ignore[union-attr]
            finally:
                server.terminate()
        late = np.concatenate([loadTrajectories(file).person["late"] for file in Path(out).glob("*/trial-*.npz")])
    onTime = [f"{1 - late.mean():.2%}", f"{np.mean(np.array(gaps) < 0.1 + LATE):.2%}"]
    return f"| {numPages} | {capacity or 'default'} | {numWaited} | {len(late):,} | {' | '.join(onTime)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="*", default=[50, 75, 100], help="crowds that are all let in")
    parser.add_argument("--crowd", type=int, default=100, help="one that meets the default capacity; 0 for none")
    parser.add_argument("--seconds", type=float, default=10, help="of each of two trials (%(default)s)")
    arguments = parser.parse_args()
    core, *others = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [core])
    print("| Pages | Capacity | Waited | Steps | On time at the server | At the pages |", "|---" * 6 + "|", sep="\n")
    for numPages, capacity in [*zip(arguments.pages, arguments.pages, strict=True), (arguments.crowd, None)]:
        if numPages:
            print(measure(numPages, capacity, arguments.seconds, core), flush=True)


if __name__ == "__main__":
    main()
