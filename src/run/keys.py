"""Noticing which keys a script's wiring reads, since one that it never reads would do nothing."""

from typing import Any

from rlcompose.conditions import Condition

_INHERITED_FROM = [f"rlcompose.conditions.{name}" for name in ("training", "learners", "teams")] + [
    "rlcompose.exec.settings",
    "rlcompose.exec.settings.chase",
]


def watch(condition: Any, read: set[str]) -> Any:
    """Give a copy of a condition that adds to `read` each key that is read of it, or of its own copies."""

    class Watched(type(condition)):  # type: ignore[misc]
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
    for cached in vars(watched).keys() - type(condition).model_fields.keys():
        del vars(watched)[cached]
    object.__setattr__(watched, "__class__", Watched)
    return watched


def refuseUnread(condition: Condition, read: set[str]) -> None:
    """Refuse the keys that a condition inherits from ours, and that are set, unless they were read."""
    bases = [base for base in type(condition).__mro__ if base.__module__ in _INHERITED_FROM]
    unread = {key for base in bases for key in getattr(base, "model_fields", ())} - read - {"seed"}
    condition.refuseUnused([key for key in condition.identity() if key in unread], "here: the script never reads it")
