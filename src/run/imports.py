"""Finding the modules of a user's own that a run rests on, without running any."""

import modulefinder
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from rlcompose.process.pieces import holdsLibraries


class _Finder(modulefinder.ModuleFinder):
    """Also enters packages without an `__init__.py`, and passes over code that Python would refuse to import."""

    def import_module(self, partname: str, fqname: str, parent: Any) -> Any:
        spec = PathFinder.find_spec(partname, parent.__path__ or [] if parent else self.path)
        if spec and spec.origin is None and fqname != "rlcompose":
            package: Any = self.add_module(fqname)
            package.__path__ = list(spec.submodule_search_locations or ())
            return package
        try:
            return super().import_module(partname, fqname, parent)
        except (SyntaxError, ValueError):
            broken: Any = self.add_module(fqname)
            broken.__file__ = spec and spec.origin
            return broken


def ownModules(scripts: Iterable[Path] = (), names: Iterable[str] = ()) -> dict[Path, Path]:
    """List the user's modules that have these names or that they or the scripts import, however late or indirectly.

    They are looked for beside the scripts and where Python looks, and named ones beside the command too. Laid out
    under the paths that are given for them, they import as before.
    """
    scripts, names = [script.resolve() for script in scripts], list(names)
    if not (scripts or names):
        return {}
    searched = [folder for entry in [*sys.path, *["."] * bool(names)] if (folder := Path(entry).resolve()).is_dir()]
    roots = [*(script.parent for script in scripts), *(folder for folder in searched if not holdsLibraries(folder))]
    finder = _Finder([str(root) for root in roots], excludes=["rlcompose"])  # a clone may lie beside the script
    for script in scripts:
        with suppress(SyntaxError, ValueError):
            finder.run_script(str(script))
    for name in names:
        with suppress(ImportError):
            finder.import_hook(name)
    files = {name: Path(file) for name, module in finder.modules.items() if (file := vars(module)["__file__"])}
    files.pop("__main__", None)
    depths = {file: name.count(".") + 1 + (file.stem == "__init__") for name, file in files.items()}
    return {Path(*file.parts[-depth:]): file for file, depth in depths.items()}
