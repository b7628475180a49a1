"""Keys that several scripts give their environments."""

from pathlib import Path
from typing import Annotated, TypeAlias

from rlcompose.conditions import INPUT_FILE, Needs
from rlcompose.exec.settings.chase import CastCondition, ChaseCondition, TeamSize
from rlcompose.exec.settings.env import EnvCondition

__all__ = ["CastCondition", "ChaseCondition", "EnvCondition", "TeamSize", "XmlFile"]


def _listXmlNeeds(path: Path) -> list[Path]:
    from rlcompose.environment.mujoco.xmlFiles import listXmlNeeds  # here, to keep --help quick

    return listXmlNeeds(path)


XmlFile: TypeAlias = Annotated[str | None, INPUT_FILE, Needs(_listXmlNeeds)]
