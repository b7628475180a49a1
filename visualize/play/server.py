"""Serving the page on 127.0.0.1: to this machine alone at a secret address, or to a reverse proxy at a public one."""

import asyncio
import json
import secrets
import socket
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aiohttp import WSMsgType, web
from pydantic import ValidationError

from rlcompose.errors import BadInput
from rlcompose.process.signals import handlingSignals
from rlcompose.visualize.play.guests import Guest, Message, clock
from rlcompose.visualize.play.lab import IDLE_SECONDS, Lab

HOST = "127.0.0.1"
FILES = {"": "page.html", **{name: name for name in ("page.css", "page.js", "trial.js", "input.js", "draw.js")}}
KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
MAX_MESSAGE_BYTES, MESSAGES_A_SECOND, MAX_BURST = 32_000, 100, 200
MAX_SOCKETS, MAX_UNSENT, MAX_HELLOS = 900, 200, 10
HEARTBEAT_SECONDS = 4
"""A connection that is silent for so long is pinged, and is taken for lost if it does not answer in half that time."""


@dataclass(frozen=True)
class Site:
    """Where the page is, and from where it may be asked for."""

    address: str
    hosts: tuple[str, ...]
    origins: tuple[str, ...]
    paths: tuple[str, ...]

    @classmethod
    def onThisMachine(cls, port: int) -> "Site":
        hosts = tuple(f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost"))
        path = f"/{secrets.token_urlsafe(16)}/"
        return cls(f"http://{hosts[0]}{path}", hosts, tuple(f"http://{host}" for host in hosts), (path,))

    @classmethod
    def behindProxy(cls, address: str, port: int) -> "Site":
        """The proxy may pass on its own host or ours, and may keep the path's prefix or take it off."""
        try:
            parts = urlsplit(address.strip())
            host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
            isSafe = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in (HOST, "localhost"))
            isPlain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment or parts.username)
        except ValueError:
            isSafe = isPlain = False
        if not (
            isSafe
            and isPlain
            and address.isascii()
            and address.isprintable()
            and not set(address.strip()) & set(" ;,'")
        ):
            raise BadInput(f"--public must be an address such as https://lab.example.org/chase/, not {address[:200]!r}")
        if not port:
            raise BadInput("--public needs a --port, to which the proxy passes its requests")
        origin, path = f"{parts.scheme}://{host}", parts.path.rstrip("/") + "/"
        return cls(
            origin + path, (host, str(parts.hostname), f"{HOST}:{port}", f"localhost:{port}"), (origin,), (path, "/")
        )

    def nameIn(self, request: web.Request) -> str:
        """Give the name of what is asked for, or refuse a request that is not for this site."""
        folder, _, name = request.raw_path.partition("?")[0].rpartition("/")
        isOurs = any(secrets.compare_digest(f"{folder}/".encode(errors="replace"), own.encode()) for own in self.paths)
        if not (isOurs and request.host.lower() in self.hosts and name in (*FILES, "socket")):
            raise web.HTTPForbidden(text="Open the address that you were given, with its last slash.")
        if name == "socket" and request.headers.get("Origin") not in self.origins:
            raise web.HTTPForbidden(text="Only the page itself may play.")
        return name

    @property
    def policy(self) -> str:
        sockets = " ".join(origin.replace("http", "ws", 1) for origin in self.origins)
        return f"default-src 'self'; connect-src {sockets}; img-src data:; frame-ancestors 'none'"


class Connection:
    """One page's socket. A page that says too much, or does not listen, is closed without holding up the others."""

    def __init__(self, lab: Lab, socket: web.WebSocketResponse) -> None:
        self._lab, self._socket, self._unsent = lab, socket, asyncio.Queue[str | None]()
        self._guest: Guest | None = None
        self._allowance, self._heardAt, self._numHellos, self._isClosing = float(MAX_BURST), clock(), 0, False

    def send(self, message: Mapping[str, Any]) -> None:
        if self._unsent.qsize() > MAX_UNSENT:
            self.close()
        if not self._isClosing:
            self._unsent.put_nowait(json.dumps(message, separators=(",", ":")))

    def close(self) -> None:
        """Close once all that was sent has gone out."""
        if not self._isClosing:
            self._isClosing = True
            self._unsent.put_nowait(None)
            if self._guest:
                self._lab.leave(self._guest, self)

    def _refuse(self, text: str) -> None:
        self.send({"show": "problem", "text": text, "isFinal": True})
        self.close()

    def _hear(self, text: str) -> None:
        self._allowance = min(self._allowance + MESSAGES_A_SECOND * (clock() - self._heardAt), MAX_BURST) - 1
        self._heardAt = clock()
        if self._allowance < 0:
            return self._refuse(f"this page sent more than {MESSAGES_A_SECOND} messages a second; reload it to go on")
        try:
            message = Message.model_validate_json(text)
            if self._guest and self._guest.tab is self:
                self._lab.hear(self._guest, message)
            elif message.hello and not self._guest:
                self._numHellos += 1
                self._guest = self._lab.greet(self, message.hello)
        except ValidationError:
            self._refuse("a message of this page could not be read; reload it to go on")
        except BadInput as error:
            self.send({"show": "problem", "text": str(error), "asksId": not self._lab.protocol.idFrom})
        return self._refuse("too many ids were tried; reload the page") if self._numHellos > MAX_HELLOS else None

    async def _listen(self) -> None:
        with suppress(TimeoutError):
            while not self._isClosing:
                async with asyncio.timeout(None if self._guest else IDLE_SECONDS):
                    message = await self._socket.receive()
                if message.type is not WSMsgType.TEXT:
                    break
                self._hear(message.data)
                await asyncio.sleep(0)  # so that a flood does not delay a step
        self.close()

    async def serve(self) -> None:
        listening = self._lab.desk.start(self._listen())
        try:
            with suppress(ConnectionError, TimeoutError):
                while (text := await self._unsent.get()) is not None:
                    async with asyncio.timeout(2 * HEARTBEAT_SECONDS):
                        await self._socket.send_str(text)
        finally:
            listening.cancel()
            self.close()


def buildApp(lab: Lab, site: Site) -> web.Application:
    """Give the application that serves the page and its socket."""
    connections, headers = set[Connection](), HEADERS | {"Content-Security-Policy": site.policy}
    files = {name: Path(__file__).with_name(file) for name, file in FILES.items()}
    pages = {name: (file.read_text("utf-8"), KINDS[file.suffix]) for name, file in files.items()}

    async def handle(request: web.Request) -> web.StreamResponse:
        if (name := site.nameIn(request)) in pages:
            return web.Response(text=pages[name][0], content_type=pages[name][1], headers=headers)
        if len(connections) >= MAX_SOCKETS or not lab.desk.isOpen:
            raise web.HTTPServiceUnavailable(text="Too many pages are open.")
        options: dict[str, Any] = {"max_msg_size": MAX_MESSAGE_BYTES, "heartbeat": HEARTBEAT_SECONDS, "timeout": 1}
        await (tab := web.WebSocketResponse(compress=False, **options)).prepare(request)
        connections.add(connection := Connection(lab, tab))
        try:
            await connection.serve()
        finally:
            connections.discard(connection)
        return tab

    async def closeAll(app: web.Application) -> None:
        for connection in list(connections):
            connection.close()

    app = web.Application()
    app.router.add_get("/{path:.*}", handle)
    app.on_shutdown.append(closeAll)
    return app


def listen(port: int) -> socket.socket:
    """Take a port of 127.0.0.1, or with 0 any that is free."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise BadInput(f"cannot use port {port}: {error.strerror}; choose another --port") from None


async def serve(lab: Lab, site: Site, listener: socket.socket, announce: Callable[[str], Any]) -> int:
    """Serve until saving fails, or until a signal, whose number it gives. `announce` gets the address once it works."""
    loop, stop = asyncio.get_running_loop(), asyncio.Queue[int]()
    await (runner := web.AppRunner(buildApp(lab, site), access_log=None, shutdown_timeout=1)).setup()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)  # the thread that saves must give way quickly to a step that is due
    try:
        with handlingSignals(lambda number: loop.call_soon_threadsafe(stop.put_nowait, number)):
            await web.SockSite(runner, listener).start()
            announce(site.address)
            stopping = asyncio.ensure_future(stop.get())
            await asyncio.wait([stopping, lab.desk.failure], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        if lab.desk.failure.done():
            stopping.cancel()
            lab.desk.failure.result()
        return stopping.result()
    finally:
        lab.desk.close()
        await runner.cleanup()
        sys.setswitchinterval(interval)
