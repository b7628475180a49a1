"""A condition: the checked settings of one run."""

import difflib
import json
import textwrap
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import to_jsonable_python

from rlcompose.conditions.parsing import readScalar, readText
from rlcompose.errors import BadInput

BOOKKEEPING = "bookkeeping"
"""Marks, in `Annotated`, a key that does not change what is learned and so is no part of a run's identity."""
INPUT_FILE = "input file"
"""Marks a key that names a user's file. A run keeps a copy, and notices when the file has changed."""

Count: TypeAlias = Annotated[int, Field(ge=1, le=10**12)]
CountOrZero: TypeAlias = Annotated[int, Field(ge=0, le=10**12)]
Positive: TypeAlias = Annotated[float, Field(gt=0)]
NonNegative: TypeAlias = Annotated[float, Field(ge=0)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]


class Condition(BaseModel):
    """Settings with defaults. A subclass adds keys as annotated attributes, each with a docstring for `--help`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Let a key whose default is moved, as in `maxEpisode: int = 500`, keep its bounds, marks and meaning."""
        for key, field in cls.model_fields.items():
            for base in cls.__mro__[1:]:
                if inherited := vars(base).get("__pydantic_fields__", {}).get(key):
                    field.description = field.description or inherited.description
                    if field.annotation == inherited.annotation and not field.metadata:
                        field.metadata = list(inherited.metadata)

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
        return f"{key}={str(error['input'])[:80]}: {cause[0].lower()}{cause[1:]}"

    def refuseUnused(self, keys: list[str], reason: str) -> None:
        """Refuse keys that were moved from their defaults although, for the given reason, they would do nothing."""
        fields = type(self).model_fields
        if moved := [key for key in keys if getattr(self, key) != fields[key].default]:
            raise BadInput(f"{' and '.join(moved)} would do nothing {reason}")

    def identity(self) -> dict[str, Any]:
        """Give the settings that decide what is learned, as JSON values."""
        fields = type(self).model_fields
        return {key: value for key, value in self.settings().items() if BOOKKEEPING not in fields[key].metadata}

    @classmethod
    def inputFileKeys(cls) -> list[str]:
        """List the keys that name a user's file."""
        return [key for key, field in cls.model_fields.items() if INPUT_FILE in field.metadata]

    def settings(self) -> dict[str, Any]:
        """Give every setting as a JSON value."""
        return self.model_dump(mode="json")

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Give every key's default as a JSON value."""
        return {
            key: None if field.is_required() else to_jsonable_python(field.get_default(call_default_factory=True))
            for key, field in cls.model_fields.items()
        }

    @classmethod
    def describe(cls) -> str:
        """List the keys with their defaults and meanings."""
        lines = ["keys, with their defaults:"]
        for key, default in cls.defaults().items():
            heading = f"  {key}={json.dumps(default, separators=(',', ':'))} "
            text = heading.ljust(32) + " ".join((cls.model_fields[key].description or "").split())
            lines.append(textwrap.fill(text, 118, subsequent_indent=" " * 32))
        return "\n".join(lines)
