"""A user's MJCF file, and the files that it names."""

import json
import os
from collections import defaultdict
from html.parser import HTMLParser
from itertools import product
from pathlib import Path, PureWindowsPath

from rlcompose.storage.reading import readAtMost

MAX_XML_BYTES = 1_000_000


def readXml(path: str | os.PathLike[str]) -> str:
    """Give the text of a file in UTF-8 or UTF-16."""
    content = readAtMost(path, MAX_XML_BYTES, "an environment's XML")
    return content.decode(json.detect_encoding(content), errors="replace")


class _Names(HTMLParser):
    """Collect the paths in attributes. Like MuJoCo's parser, this one forgives what strict XML does not."""

    def __init__(self) -> None:
        super().__init__()
        self.paths: dict[str, set[str]] = defaultdict(set)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for key, value in attrs:
            path = PureWindowsPath(value or "")  # MuJoCo takes either slash
            if key.startswith("file"):
                self.paths["models" if tag in ("include", "model") else "assets"] |= {path.as_posix()}
                self.paths["stripped"] |= {path.name}
            elif tag == "compiler" and key.endswith("dir"):
                self.paths["folders"] |= {path.as_posix()}
            elif key == "strippath":
                self.paths["strips"] |= {value or ""}


def listXmlNeeds(path: str | os.PathLike[str]) -> list[Path]:
    """List the other files that an MJCF file may load: includes, models, meshes, textures and so on.

    Every place where MuJoCo looks for a name is tried. Its own `mju_getXMLDependencies` reads no UTF-16, and
    misplaces height fields and the assets of included files.
    """
    top = Path(os.path.abspath(path))  # noqa: PTH100 (MuJoCo does not follow links either)
    names, models, unread = _Names(), {top}, {top}

    def find(kind: str, folders: set[str]) -> set[Path]:
        places = product({model.parent for model in models}, folders, names.paths[kind])
        return {file for parts in places if (file := Path(os.path.normpath(Path(*parts)))).is_file()}

    while unread:
        for file in unread:
            names.feed(readXml(file))
        unread = find("models", {""}) - models
        models |= unread
    folders = {"", *names.paths["folders"]}
    assets = find("assets", folders) | (find("stripped", folders) if "true" in names.paths["strips"] else set())
    return sorted((models | assets) - {top})
