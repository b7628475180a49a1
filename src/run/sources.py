"""The source files of rlcompose that a run rests on. People edit a clone in place, so these count as their own do."""

import hashlib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

_LIBRARY = Path(__file__).resolve().parents[1]
_NEVER_TRAINS = ("rlcompose.visualize", "rlcompose.study", "rlcompose.play", "rlcompose.process")
_IMPORT = re.compile(r"^\s*(?:from|import) +(rlcompose[\w.]*)(?: +import +(\([^)]*\)|.*))?", re.MULTILINE)


def _listSources() -> dict[str, Path]:
    """Give each module's file. In a clone, `environment/` and `exec/` lie beside `src/`; once installed, within it."""
    folders = {"rlcompose": _LIBRARY}
    for name in ("environment", "exec"):
        folders[f"rlcompose.{name}"] = (_LIBRARY if (_LIBRARY / name).is_dir() else _LIBRARY.parent) / name
    files = {
        ".".join([package, *file.relative_to(folder).with_suffix("").parts]).removesuffix(".__init__"): file
        for package, folder in folders.items()
        for file in folder.rglob("[!.]*.py")
    }
    return {name: file for name, file in files.items() if not name.startswith(_NEVER_TRAINS)}


def _textOf(file: Path) -> str:
    return file.read_text("utf-8", "replace")  # which also makes line endings alike


def _digestOf(file: Path) -> str:
    return hashlib.sha256(_textOf(file).encode()).hexdigest()[:12]


_AT_START = {name: _digestOf(file) for name, file in _listSources().items()}


@cache
def release() -> str:
    """Give rlcompose's version. A clone's own counts, since what pip has noted is out of date after a `git pull`."""
    with suppress(OSError, KeyError, ValueError):
        project = tomllib.loads(_textOf(_LIBRARY.parent / "pyproject.toml"))["project"]
        if project["name"] == "rlcompose":
            return project["version"]
    return metadata.version("rlcompose")


def _importsOf(file: Path) -> Iterator[str]:
    for module, names in _IMPORT.findall(_textOf(file)):
        yield from (module, *(f"{module}.{name}" for name in re.findall(r"\w+", names)))


def digestSources(modules: Iterable[str], files: Iterable[Path], isUnknown: bool = False) -> dict[str, str]:
    """Digest these modules of rlcompose, and all that they or the user's files import, however late or indirectly.

    A package of the library or of an environment counts whole. Where what is imported `isUnknown`, everything counts.
    """
    sources, reached = _listSources(), set[str]()
    waiting = [*modules, *(name for file in files if file.suffix == ".py" for name in _importsOf(file))]
    waiting += list(sources) * isUnknown
    while waiting:
        if (name := waiting.pop()) in sources and name not in reached:
            reached.add(name)
            waiting += [name.rpartition(".")[0], *_importsOf(sources[name])]
            if name not in ("rlcompose", "rlcompose.environment") and not name.startswith("rlcompose.exec"):
                waiting += [inner for inner in sources if inner.startswith(f"{name}.")]
    digests = {name: _digestOf(sources[name]) for name in sorted(reached)}
    # A file that was edited while this process ran may or may not have been loaded again, so it equals neither version.
    return {
        name: now if _AT_START.get(name, now) == now else f"{_AT_START[name]}+{now}" for name, now in digests.items()
    }


def editedSources(earlier: Mapping[str, str], now: Mapping[str, str]) -> list[Path]:
    """List the files whose digests differ. A module that came or went shows in the file that imports it."""
    names = [name for name in now if earlier.get(name, now[name]) != now[name]]
    return [_listSources()[name] for name in names]
