"""A server for people's trials in this process or in another, and simulated pages that talk to it."""

import asyncio
import json
import secrets
from contextlib import asynccontextmanager, contextmanager
from functools import cache

import aiohttp
import numpy as np
from aiohttp import web
from support import ROOT, start

from rlcompose.exec import loadRun
from rlcompose.exec.play import _armOf
from rlcompose.play.protocol import Protocol
from rlcompose.play.register import Register
from rlcompose.visualize.play.desk import Desk
from rlcompose.visualize.play.lab import Lab
from rlcompose.visualize.play.server import Site, buildApp, listen

PRETRAINED = ROOT / "trainedModels" / "pretrained"
NASTY = '=<img src=x onerror="document.title=1">/../é'
QUICK = {"runs": ["chase"], "seconds": 0.3, "countdown": 0, "trials": 1}
runOf = cache(lambda name: loadRun(PRETRAINED / name))


def replayed(name, trial):
    world, recording = runOf(name).world, trial.recording
    states = [recording.states[:, 0]]
    for step in range(recording.lengths[0]):
        states.append(world.transit(states[-1], [own[:, step] for own in recording.actions]))
    return np.stack(states, axis=1)


class Page:
    def __init__(self, socket, hello):
        self.socket, self.hello, self.screen, self.heard = socket, hello, {}, []

    async def send(self, **message):
        await self.socket.send_json(message)

    async def until(self, *names):
        """Read on to a message of one of some kinds. A problem that was not asked for fails the test."""
        while True:
            message = await self.socket.receive_json(timeout=20)
            self.heard.append(message)
            self.screen = message if "serial" in message else self.screen
            if message["show"] in names:
                return message
            assert message["show"] != "problem", message

    async def reply(self, answer="", serial=None):
        await self.send(reply={"serial": serial or self.screen["serial"], "answer": answer, "seconds": 1.5})

    async def passBy(self, name, answer=""):
        screen = await self.until(name)
        await self.reply(answer)
        return screen

    async def begin(self, push=(1, 0)):
        await self.passBy("ready")
        await self.steer(push)

    async def steer(self, *pushes):
        await self.until("trial")
        await self.send(inputs=[{"push": push} for push in pushes])

    async def play(self, push=(1, 0)):
        await self.begin(push)
        return await self.passBy("result")


@asynccontextmanager
async def experiment(folder, capacity=9, isPublic=False, design=None, **keys):
    """Give a function that opens a page under an id."""
    (protocol := Protocol.fromSettings(QUICK | keys)).check()
    arms = {name: _armOf(own, {"chase": runOf("chase")}, None) for name, own in protocol.byCondition().items()}
    arms = {name: arm._replace(design=design or arm.design) for name, arm in arms.items()}
    (register := Register(folder)).checkDesigns({name: arm.design for name, arm in arms.items()})
    register.finishInterrupted()
    lab, listener = Lab(Desk(protocol, arms, register, isPublic), capacity), listen(0)
    site = Site.onThisMachine(listener.getsockname()[1])
    await (runner := web.AppRunner(buildApp(lab, site), shutdown_timeout=0.1)).setup()
    await web.SockSite(runner, listener).start()
    async with aiohttp.ClientSession() as session:

        async def enter(name=None, **more):
            hello = {"id": name, "token": secrets.token_hex(16), "tab": secrets.token_hex(16), **more}
            page = Page(await session.ws_connect(f"{site.address}socket", origin=site.origins[0]), hello)
            await page.send(hello=hello)
            return page

        enter.lab = lab
        try:
            yield enter
        finally:
            lab.desk.close()
            await runner.cleanup()
    assert not lab.desk.failure.done() or lab.desk.failure.result()


def inLoop(test):
    """Let pytest run a coroutine."""

    def run(tmp_path):
        asyncio.run(asyncio.wait_for(test(tmp_path), 30))

    return run


@contextmanager
def serving(folder, *flags, **keys):
    """Run the command, and give its process, whose `address` is the one that it printed."""
    (folder / "protocol.json").write_text(json.dumps(QUICK | {"runs": [str(PRETRAINED / "chase")]} | keys))
    with start("exec/play.py", folder / "protocol.json", "--no-browser", "--out", folder / "out", *flags) as server:
        try:
            server.address = server.stdout.readline().strip()
            assert server.address, server.stderr.read()
            yield server
        finally:
            server.kill()
