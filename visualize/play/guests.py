"""A person who is visiting, whichever tab they are connected by, and what their page may say."""

import asyncio
import secrets
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Protocol, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictStr

from rlcompose.play.participant import Participant
from rlcompose.play.protocol import MAX_ON_ONE_SCREEN
from rlcompose.play.steering import Control

POLL_SECONDS = 0.05
NUM_PINGS = 5
clock = time.monotonic
Secret: TypeAlias = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Point: TypeAlias = tuple[Annotated[float, Field(ge=-1e6, le=1e6)], Annotated[float, Field(ge=-1e6, le=1e6)]]


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")


class Hello(_Strict):
    """`token` is the browser's own, and `tab` the tab's. `address` has the query of the page's address."""

    token: Secret
    tab: Secret
    id: Annotated[StrictStr, Field(max_length=1000)] | None = None
    address: Annotated[dict[str, Annotated[str, Field(max_length=200)]], Field(max_length=50)] = {}


class Reply(_Strict):
    """To the screen with a `serial`. `seconds` are those for which the page had shown it."""

    serial: StrictStr
    answer: StrictStr = ""
    seconds: Annotated[float, Field(ge=0, le=1e7)] = 0


class Input(_Strict):
    push: Point = (0, 0)
    target: Point | None = None
    picked: Annotated[list[Annotated[int, Field(ge=0)]], Field(max_length=50)] = []
    device: Literal["keys", "mouse", "touch", "pen", "gamepad"] = "keys"


class Message(_Strict):
    """All that a page can say. It has no positions and no scores."""

    hello: Hello | None = None
    reply: Reply | None = None
    inputs: Annotated[list[Input], Field(max_length=MAX_ON_ONE_SCREEN)] | None = None
    seen: tuple[int, Annotated[float, Field(ge=0, le=1000)]] | None = None
    """A step that has arrived, and the page's frames a second."""
    hidden: StrictBool | None = None
    pause: StrictBool | None = None
    withdraw: StrictBool = False


class Tab(Protocol):
    """A connection to a page."""

    def send(self, message: Mapping[str, Any], /) -> None: ...

    def close(self) -> None: ...


async def until(isTrue: Callable[[], object], seconds: float = float("inf")) -> bool:
    """Wait for something, and tell whether it came in time."""
    deadline = clock() + seconds
    while not isTrue():
        if clock() >= deadline:
            return False
        await asyncio.sleep(POLL_SECONDS)
    return True


class Hands:
    """What a person does in one trial, and the signs of its quality."""

    def __init__(self) -> None:
        self._inputs, self._taps, self._isStirring = list[Input](), dict[int, Point](), False
        self._sent, self._roundTrips, self._rates = dict[int, float](), list[float](), list[float]()
        self._devices, self._numWithInput = set[str](), 0
        self.hiddenSeconds, self.lostConnections, self.wantsPause = 0.0, 0, False

    def hear(self, message: Message) -> None:
        if message.inputs is not None:
            self._inputs, self._isStirring = message.inputs, True
            self._taps |= {seat: own.push for seat, own in enumerate(message.inputs) if any(own.push)}
            self._devices |= {own.device for own in message.inputs if any(own.push) or own.target}
        if message.seen and (sentAt := self._sent.pop(message.seen[0], None)):
            self._roundTrips.append(clock() - sentAt)
            self._rates.append(message.seen[1])
        self.wantsPause = self.wantsPause if message.pause is None else message.pause

    def letGo(self) -> None:
        """Stop steering, and keep the choices."""
        self._inputs, self._taps = [Input(picked=own.picked) for own in self._inputs], {}

    def take(self, step: int, choices: list[tuple[int, ...]]) -> list[Control]:
        """Give each seat's latest input for a step. A key counts even if it was let go since the last."""
        inputs, controls = [*self._inputs, *[Input()] * len(choices)], []
        for seat, (own, sizes) in enumerate(zip(inputs, choices, strict=False)):
            push = own.push if any(own.push) else self._taps.get(seat, own.push)
            areValid = len(own.picked) == len(sizes) and all(map(int.__lt__, own.picked, sizes))
            controls.append(Control(push, None if any(push) else own.target, own.picked if areValid else ()))
        self._numWithInput += self._isStirring or any(any(own.push) for own in controls)
        self._sent[step], self._taps, self._isStirring = clock(), {}, False
        return controls

    def signs(self) -> dict[str, Any]:
        rate, trip = (round(statistics.median(own), 4) if own else None for own in (self._rates, self._roundTrips))
        signs: dict[str, Any] = {"hiddenSeconds": round(self.hiddenSeconds, 3), "lostConnections": self.lostConnections}
        signs |= {"framesPerSecond": rate, "roundTrip": trip, "stepsWithInput": self._numWithInput}
        return {**signs, "devices": " ".join(sorted(self._devices))}


class Guest:
    """Has one screen at a time, which a tab that takes over is shown again."""

    def __init__(self, name: str, token: str, address: Mapping[str, str]) -> None:
        self.id, self.token, self.address = name, token, address
        self.person: Participant | None = None
        self.tab: Tab | None = None
        self.tabName, self.leftAt, self.heardAt = "", clock(), clock()
        self.isAdmitted = self.isHidden = self.canWithdraw = False
        self.hands, self.screen = Hands(), dict[str, Any]()
        self._replies: asyncio.Queue[Reply] = asyncio.Queue(8)

    def attach(self, tab: Tab, tabName: str) -> None:
        self.tab, self.tabName, self.heardAt, self.isHidden = tab, tabName, clock(), False
        if self.screen:
            tab.send(self.screen)

    def detach(self) -> None:
        self.tab, self.leftAt = None, clock()
        self.hands.lostConnections += 1
        self.hands.letGo()

    def hear(self, message: Message) -> None:
        self.heardAt = clock()
        if message.hidden is not None:
            self.isHidden = message.hidden
            self.hands.letGo()
        if message.reply and message.reply.serial == self.screen.get("serial") and not self._replies.full():
            self._replies.put_nowait(message.reply)
        self.hands.hear(message)

    def send(self, message: Mapping[str, Any]) -> None:
        if self.tab:
            self.tab.send(message)

    def show(self, name: str, **content: Any) -> None:
        """Put up a screen. Replies to any earlier one no longer count."""
        self.screen = {
            "show": name,
            "serial": secrets.token_hex(8),
            "id": self.id,
            "canWithdraw": self.canWithdraw,
            **content,
        }
        self.heardAt = clock()
        self.send(self.screen)

    async def ask(self, name: str, accepts: Callable[[str], bool] = lambda answer: True, /, **content: Any) -> Reply:
        """Put up a screen, and wait for its first reply that is accepted."""
        self.show(name, **content)
        while True:
            if (reply := await self._replies.get()).serial != self.screen["serial"]:
                continue
            if accepts(reply.answer):
                return reply
            self.send({"show": "refused", "text": "That is none of the answers, or it is empty or too long."})

    async def roundTrip(self) -> float:
        """Give the median of the seconds that a few messages take to the page and back."""
        seconds = []
        for _ in range(NUM_PINGS):
            began = clock()
            await self.ask("ping")
            seconds.append(clock() - began)
        return statistics.median(seconds)
