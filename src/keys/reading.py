"""Finding the keys that no piece of a script's learner has, since such a key would do nothing.

A key is in use if the script's wiring read it, or if a piece that the learner holds names it. A piece does so by its
`keys`, which maps each key to the attribute that has its value.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from rlcompose.keys.base import Condition
from rlcompose.process.pieces import isUsers, namesIn, piecesOf

Made = TypeVar("Made")
Watched = TypeVar("Watched", bound=Condition)
_INHERITED_FROM = tuple(
    f"rlcompose.{name}" for name in ("keys", "algorithms", "conditions", "exec.settings.chase", "exec.settings.env")
)


def watch(condition: Watched, read: set[str]) -> Watched:
    """Give a copy of a condition that adds to `read` each key that is read of it, or of its own copies."""
    kind: Any = vars(type(condition)).get("__unwatched__", type(condition))

    class Watched(kind):
        __unwatched__ = kind

        def __getattribute__(self, name: str) -> Any:
            read.add(name)
            return super().__getattribute__(name)

        def __iter__(self) -> Any:
            read.update(type(self).model_fields)
            return super().__iter__()

        def model_dump(self, **options: Any) -> Any:
            read.update(dumped := super().model_dump(**options))
            return dumped

    watched = condition.model_copy()
    for cached in vars(watched).keys() - kind.model_fields.keys():
        del vars(watched)[cached]
    object.__setattr__(watched, "__class__", Watched)
    return watched


def keysHeldBy(root: object) -> set[tuple[str, Any]]:
    """Give each key, with its value, that an object or a piece within it names."""
    named = ((piece, getattr(type(piece), "keys", None)) for piece in piecesOf(root))
    return {(key, getattr(piece, keys[key])) for piece, keys in named if isinstance(keys, dict) for key in keys}


def keysReadLater(root: object) -> set[str]:
    """Give the names in the user's code among some pieces, if they hold a condition and so can read it as they run."""
    pieces = piecesOf(root)
    if not any(isinstance(piece, Condition) for piece in pieces):
        return set()
    return {name for own in pieces if isinstance(own, FunctionType) and isUsers(own) for name in namesIn(own.__code__)}


def makePieces(make: Callable[[Watched], Made], condition: Watched) -> Made:
    """Give `make(condition)`, whose pieces a script may set aside. The keys that they name do not count as read."""
    read: set[str] = set()
    made = make(watch(condition, read))
    for key in read & type(condition).model_fields.keys() - {key for key, _ in keysHeldBy(made)}:
        getattr(condition, key)  # so that whoever watches the condition sees it read
    return made


def refuseIdle(condition: Condition, read: set[str], pieces: object) -> None:
    """Refuse the keys that a condition inherits from ours, and that are set, unless they are in use."""
    bases = [base for base in type(condition).__mro__ if base.__module__.startswith(_INHERITED_FROM)]
    unread = {key for base in bases for key in getattr(base, "model_fields", ())} - read - keysReadLater(pieces)
    held, variants = keysHeldBy(pieces), condition.variants()
    unread -= {key for key in unread for own in variants if any(pair == (key, getattr(own, key)) for pair in held)}
    for own in variants:
        own.refuseUnused([key for key in own.identity() if key in unread - {"seed"}], "here: no piece uses it")
