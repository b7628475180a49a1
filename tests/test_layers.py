"""Which folder may import which."""

import ast

import pytest
from support import ROOT

CONTRACTS = ("rlcompose.contracts", "rlcompose.errors", "rlcompose.state")


def importsIn(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, prefix + alias.name) for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden", "allowed"),
    [
        ("environment", ("rlcompose", "tensorflow"), (*CONTRACTS, "rlcompose.environment")),
        ("src", ("rlcompose.environment", "rlcompose.visualize", "rlcompose.exec"), ()),
        ("visualize", ("rlcompose.exec", "rlcompose.learning", "rlcompose.maddpg", "rlcompose.ddpg", "tensorflow"), ()),
    ],
)
def test_a_folder_imports_only_the_layers_below_it(folder, forbidden, allowed):
    imports = list(importsIn(folder))
    assert imports
    assert [(file, name) for file, name in imports if name.startswith(forbidden) and not name.startswith(allowed)] == []
