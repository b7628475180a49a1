"""Edits to a model's xmltodict tree."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.errors import BadInput


def transferNumberListToStr(x: Any) -> str:
    """Write a number, or a list of them, as the value of an XML attribute."""
    return " ".join(map(str, x)) if np.ndim(x) else str(x)


@dataclass(frozen=True)
class MakePropertyList:
    """Give {id: {key: text}} from a row of values for each id."""

    transferNumberListToStr: Callable[[Any], str]

    def __call__(
        self, idList: Sequence[int], keyNameList: Sequence[Hashable], valueList: Sequence[Sequence[Any]]
    ) -> dict[int, dict[Any, str]]:
        if len(valueList) != len(idList) or any(len(values) != len(keyNameList) for values in valueList):
            raise BadInput(f"valueList needs {len(idList)} rows, one for each id, of {len(keyNameList)} values each")
        return {
            body: dict(zip(keyNameList, map(self.transferNumberListToStr, values), strict=True))
            for body, values in zip(idList, valueList, strict=True)
        }


def changeJointProperty(
    envDict: dict[str, Any], propertyDict: Mapping[int, Mapping[int, str]], xmlName: str
) -> dict[str, Any]:
    """Set an attribute such as '@damping' in place, by index of worldbody's body and of its joint; give the tree."""
    if not xmlName.startswith("@"):
        raise BadInput(f"xmltodict marks attributes with @: write '@{xmlName}'")
    for bodyIndex, values in propertyDict.items():
        body = _child(envDict["mujoco"]["worldbody"], "body", bodyIndex, "worldbody")
        for jointIndex, text in values.items():
            _child(body, "joint", jointIndex, f"body {bodyIndex}")[xmlName] = text
    return envDict


def _child(parent: Mapping[str, Any], tag: str, index: int, parentName: str) -> dict[str, Any]:
    children = parent.get(tag, [])
    children = children if isinstance(children, list) else [children]
    if index not in range(-len(children), len(children)):
        raise BadInput(f"{parentName} has no {tag} {index!r}: it has {len(children)}, counted from 0")
    return children[index]
