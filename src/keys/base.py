"""A condition: the checked settings of one run."""

import difflib
import inspect
import itertools
import json
import re
import textwrap
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import to_jsonable_python

from rlcompose.errors import BadInput
from rlcompose.keys.parsing import SUGGESTED, readScalar, readText
from rlcompose.storage.inputs import InputFiles

BOOKKEEPING = "bookkeeping"
"""Marks, in `Annotated`, a key that does not change what is learned and so is no part of a run's identity."""
INPUT_FILE = "input file"
"""Marks a key that names a user's file. A run keeps a copy, and notices when the file has changed."""
UNLISTED = "unlisted"
"""Marks a key that rlcompose sets itself, and that `--help` leaves out."""
SPLIT_DATA = "split data"
"""Marks an `INPUT_FILE` that is split into training and test. A run never goes on with other data, which could leak."""


@dataclass(frozen=True)
class Needs:
    """Marks an `INPUT_FILE` that names other files. `listFiles(path)` gives them all, and a run keeps them too."""

    listFiles: Callable[[Path], Iterable[str | Path]]


@dataclass(frozen=True)
class Formerly:
    """Marks a key whose default is new. Stored runs that lack the key, or left it to its default, ran under `value`."""

    value: Any


@dataclass(frozen=True)
class OnlyWith:
    """Marks a key that would do nothing while another key is false, zero or empty, and is then refused."""

    key: str


Count: TypeAlias = Annotated[int, Field(ge=1, le=10**12)]
CountOrZero: TypeAlias = Annotated[int, Field(ge=0, le=10**12)]
Positive: TypeAlias = Annotated[float, Field(gt=0)]
NonNegative: TypeAlias = Annotated[float, Field(ge=0)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Presets: TypeAlias = Mapping[str, Mapping[str, Mapping[str, Any]]]


COMMON, OWN = "Common settings", "Settings of this script"


def _spell(key: str, value: Any) -> str:
    return f"{key}={json.dumps(value, separators=(',', ':'))}"


class Condition(BaseModel):
    """Settings with defaults. A subclass adds its own as annotated attributes, each with a docstring for `--help`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )
    helpHeading: ClassVar[str]
    """The group in `--help` of the settings that this very class adds. Without one, they count as the script's own."""
    helpFirst: ClassVar[tuple[str, ...]] = ()
    """The settings that `--help` lists first."""
    presets: ClassVar[Presets] = {}
    """For keys that choose among things, the defaults that each choice moves. A later key's have the last word.

    A default that a subclass states itself stands, unless that class has `presets` too.
    """

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Let a key whose default is moved, as in `maxEpisode: int = 500`, keep its bounds, marks and meaning."""
        for key, field in cls.model_fields.items():
            for base in cls.__mro__[1:]:
                if inherited := vars(base).get("__pydantic_fields__", {}).get(key):
                    field.description = field.description or inherited.description
                    isBare = all(isinstance(mark, Formerly) for mark in field.metadata)
                    if field.annotation == inherited.annotation and isBare:
                        field.metadata = [*inherited.metadata, *field.metadata]

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @classmethod
    def _presetsInForce(cls) -> Presets:
        later = itertools.takewhile(lambda base: "presets" not in vars(base), cls.__mro__)
        stated = {key for base in later for key in inspect.get_annotations(base)}
        return {
            key: {choice: {own: moved[own] for own in moved if own not in stated} for choice, moved in choices.items()}
            for key, choices in cls.presets.items()
        }

    @classmethod
    def _presetBy(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        preset: dict[str, Any] = {}
        for key, choices in cls._presetsInForce().items():
            preset |= choices.get(str(settings.get(key, cls.model_fields[key].default)), {})
        return preset

    @model_validator(mode="before")
    @classmethod
    def _addPreset(cls, settings: Any) -> Any:
        return {**cls._presetBy(settings), **settings} if isinstance(settings, Mapping) else settings

    @model_validator(mode="after")
    def _checkOnlyWith(self) -> Self:
        for key, mark in self._marked(OnlyWith).items():
            if not self._isOn(mark.key):
                self.refuseUnused([key], f"with {mark.key}={json.dumps(getattr(self, mark.key))}")
        return self

    def _isOn(self, key: str) -> bool:
        return bool(getattr(self, key))

    @field_validator("*", mode="before")
    @classmethod
    def _readTypedText(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        kinds = {annotation, typing.get_origin(annotation), *typing.get_args(annotation)}
        if isinstance(value, int | float) and typing.get_origin(annotation) in (tuple, list):
            return [value]
        if isinstance(value, str) and kinds & {tuple, list, dict}:
            isBracketed = value.lstrip().startswith(("[", "(", "{"))
            return readText(value if isBracketed else f"[{value}]", "the value")
        if isinstance(value, str) and annotation is not str:
            scalar = readScalar(value)
            value = scalar if scalar is None or str not in kinds else value
        if isinstance(value, bool) and bool not in kinds:
            raise ValueError("a truth value does not fit here")
        return value

    @classmethod
    def fromSettings(cls, settings: Mapping[str, Any]) -> Self:
        """Check settings, or raise `BadInput` with every cause."""
        try:
            return cls.model_validate(settings)
        except ValidationError as invalid:
            raise BadInput("; ".join(cls._explain(error) for error in invalid.errors()[:10])) from None

    @classmethod
    def _explain(cls, error: Mapping[str, Any]) -> str:
        cause = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            return cause
        key = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            byLowerCase = {known.lower(): known for known in cls.model_fields}
            close = difflib.get_close_matches(key.lower(), byLowerCase, n=2, cutoff=0.7)
            nearest = close or difflib.get_close_matches(key.lower(), byLowerCase, n=1, cutoff=0)
            names = " or ".join(byLowerCase[name] for name in nearest)
            return f"unknown key {key[:80]!r} (nearest: {names}; --help lists all)"
        if error["type"] == "float_parsing" and re.fullmatch(r"\s*[-+]?\d+,\d+\s*", error["input"]):
            cause = "this has a decimal comma; write the number with a point, as in 0.85"
        if error["type"] == "missing" and error["loc"][1:]:
            cause = f"{error['loc'][-1]} is missing"
        return f"{key}={str(error['input'])[:80]}: {cause[0].lower()}{cause[1:]}"

    def refuseUnused(self, keys: list[str], reason: str, isNew: bool = False) -> None:
        """Refuse keys that were moved from their defaults although, for the given reason, they would do nothing.

        What a shipped condition has suggested passes. So does a former default, since stored runs have it, unless
        the reason `isNew` and so can hold for none of them.
        """
        settings = self.settings()
        defaults, former = self.defaults(settings), (self.defaults if isNew else self.formerDefaults)(settings)
        suggested = defaults | settings.get(SUGGESTED, {})
        if moved := [key for key in keys if settings[key] not in (defaults[key], former[key], suggested[key])]:
            raise BadInput(f"{' and '.join(moved)} would do nothing {reason}")

    def variants(self) -> list[Self]:
        """Give these settings, and any that hold for only a part of the run, such as one team."""
        return [self]

    def identity(self) -> dict[str, Any]:
        """Give the settings that decide what is learned, as JSON values."""
        fields = type(self).model_fields
        return {key: value for key, value in self.settings().items() if BOOKKEEPING not in fields[key].metadata}

    @classmethod
    def inputFileKeys(cls) -> list[str]:
        """List the keys that name a user's file."""
        return [key for key, field in cls.model_fields.items() if INPUT_FILE in field.metadata]

    def inputFiles(self) -> dict[str, InputFiles]:
        """Give, for each key that names a file or a folder, all the files that it stands for."""
        needs = self._marked(Needs)
        return {
            key: InputFiles.of(Path(path), needs[key].listFiles(Path(path)) if key in needs else ())
            for key in self.inputFileKeys()
            if (path := getattr(self, key))
        }

    @classmethod
    def _marked(cls, kind: type) -> dict[str, Any]:
        fields = cls.model_fields
        return {key: mark for key in fields for mark in fields[key].metadata if isinstance(mark, kind)}

    def settings(self) -> dict[str, Any]:
        """Give every setting as a JSON value."""
        return self.model_dump(mode="json")

    @classmethod
    def defaults(cls, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Give every key's default as a JSON value, under the `presets` that some settings choose."""
        return {
            key: None if field.is_required() else to_jsonable_python(field.get_default(call_default_factory=True))
            for key, field in cls.model_fields.items()
        } | to_jsonable_python(cls._presetBy(settings or {}))

    @classmethod
    def formerDefaults(cls, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Give the defaults as they were before those that are marked `Formerly` moved."""
        former = {key: mark.value for key, mark in cls._marked(Formerly).items()} | cls._presetBy(settings or {})
        return cls.defaults(settings) | to_jsonable_python(former)

    @classmethod
    def completeStored(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Add to a stored run's settings the keys that came later, with the values that it ran under."""
        required = {key for key, field in cls.model_fields.items() if field.is_required()}
        former = cls.formerDefaults(settings)
        return {key: value for key, value in former.items() if key not in required} | dict(settings)

    @classmethod
    def _headingOf(cls, key: str) -> str:
        """A key stands among the common ones, or else under the heading of the class that first declared it."""
        owner = next(base for base in reversed(cls.__mro__) if key in inspect.get_annotations(base))
        return COMMON if key in cls.helpFirst else vars(owner).get("helpHeading", OWN)

    @classmethod
    def describe(cls) -> str:
        """List the settings with their defaults and meanings, in groups."""
        groups, defaults = {COMMON: list[str](), OWN: list[str]()}, cls.defaults()
        for key in dict.fromkeys([*(key for key in cls.helpFirst if key in defaults), *defaults]):
            if UNLISTED not in (field := cls.model_fields[key]).metadata:
                text = f"  {_spell(key, defaults[key])} ".ljust(32) + " ".join((field.description or "").split())
                groups.setdefault(cls._headingOf(key), []).append(textwrap.fill(text, 118, subsequent_indent=" " * 32))
        for key, choices in cls._presetsInForce().items():
            for choice, moved in filter(itemgetter(1), choices.items()):
                text = f"  with {key}={choice}: {' '.join(itertools.starmap(_spell, moved.items()))}"
                groups.setdefault("Other defaults", []).append(textwrap.fill(text, 118, subsequent_indent="    "))
        listed = ("\n".join([f"{heading}:", *lines]) for heading, lines in groups.items() if lines)
        return "\n\n".join(["Settings, with their defaults", *listed])
