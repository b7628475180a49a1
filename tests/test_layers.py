"""Which folder and which room may import which."""

import ast
import graphlib
import subprocess
import sys

import pytest
from support import ROOT

CONTRACTS = ("rlcompose.contracts", "rlcompose.errors", "rlcompose.state")
TENSORFLOW = ("tensorflow", "keras", "tf2onnx")
LEARNERS = ["learning", "algorithms", "teams", "dqn", "a3c", "dispatch", "tensorflow1", "maddpg", "ddpg"]
ROOMS = [["errors"], ["contracts"], ["state"], ["process"], ["storage"], ["buffers"], ["loop"], ["behaviour", "keys"]]
ROOMS += [["learning"], ["algorithms"], ["conditions"], ["teams", "dqn", "a3c", "dispatch", "run", "tensorflow1"]]
ROOMS += [["maddpg", "ddpg", "study", "play"]]
LEVELS = {room: level for level, rooms in enumerate(ROOMS) for room in rooms}


def nameOf(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["rlcompose", *parts[parts[0] == "src" :]]).removesuffix(".__init__")


MODULES = {
    nameOf(path): path for top in ("src", "environment", "visualize", "exec") for path in (ROOT / top).rglob("*.py")
}


def importsOf(path):
    """Late imports count too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


@pytest.mark.parametrize(
    ("folder", "forbidden", "allowed"),
    [
        ("environment", ("rlcompose", *TENSORFLOW), (*CONTRACTS, "rlcompose.storage.reading", "rlcompose.environment")),
        ("src", ("rlcompose.environment", "rlcompose.visualize", "rlcompose.exec"), ()),
        ("visualize", (*(f"rlcompose.{room}" for room in ("exec", *LEARNERS)), *TENSORFLOW), ()),
    ],
)
def test_a_folder_imports_only_the_layers_below_it(folder, forbidden, allowed):
    imports = [(path.name, name) for path in (ROOT / folder).rglob("*.py") for name in importsOf(path)]
    assert imports
    assert [(file, name) for file, name in imports if name.startswith(forbidden) and not name.startswith(allowed)] == []


@pytest.mark.parametrize("room", sorted(path.stem for path in (ROOT / "src").glob("[a-z]*") if path.stem != "py"))
def test_a_room_of_src_imports_only_the_rooms_below_it(room):
    own = [path for name, path in MODULES.items() if name.split(".")[1:2] == [room]]
    names = {name for path in own for name in importsOf(path)}
    others = {name.partition(".")[2].partition(".")[0] for name in names if name.startswith("rlcompose")} - {room}
    assert [other for other in others if LEVELS.get(other, 99) >= LEVELS[room]] == []
    assert room == "learning" or not any(name.startswith(TENSORFLOW) for name in names)


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(importsOf(path)) & MODULES.keys() - {name} for name, path in MODULES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_importing_any_module_leaves_tensorflow_unloaded():
    program = (
        f"import importlib, sys; list(map(importlib.import_module, {[*MODULES]})); print('tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr


def test_the_worlds_are_found_on_the_path_where_editors_and_mypy_look(tmp_path):
    found = "import os, sys; sys.exit(not any(os.path.isdir(f'{top}/rlcompose/environment') for top in sys.path))"
    assert subprocess.run([sys.executable, "-c", found], cwd=tmp_path).returncode == 0
