"""Finding the modules of a user's own that their script rests on, without running any."""

import ast
from collections.abc import Iterator
from pathlib import Path


def _importedBy(file: Path, root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Give each import of a file, however late, as the folder that it starts from and the parts of its name."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # Python reports that itself, if the file is ever imported
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((root, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.relative_to(root).parts):
            start, parts = file.parents[node.level - 1] if node.level else root, (node.module or "").split(".")
            yield from ((start, [*parts, alias.name]) for alias in node.names)


def ownModules(script: Path) -> dict[Path, Path]:
    """List the files in and below a script's folder that it imports, directly or not, by their paths within it."""
    root = script.resolve().parent
    found = [script.resolve()]
    for file in found:
        for path, parts in _importedBy(file, root):
            for part in parts if parts[0] != "rlcompose" else ():  # a clone may lie beside the script
                candidates = (path / f"{part}.py", path / part / "__init__.py")
                found += [module for module in candidates if module.is_file() and module not in found]
                path /= part
    return {file.relative_to(root): file for file in found[1:]}
