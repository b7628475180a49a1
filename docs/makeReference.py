"""Write docs/reference.md from the source: `python docs/makeReference.py`. A test fails while that page is stale."""

import ast
import itertools
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "reference.md"
WORLDS = sorted(f"environment.{path.parent.name}" for path in ROOT.glob("environment/*/__init__.py"))
LEARNERS = ["learning", "teams", "algorithms.ddpg", "algorithms.sac", "algorithms.ppo", "dqn", "a3c", "dispatch"]
LEARNERS += ["maddpg", "ddpg", "tensorflow1.separate", "tensorflow1.joint"]
TOOLS = ["study.statistics", "study.claims", "study.results"]
TOOLS += ["visualize.animation", "visualize.plotLearning", "visualize.report"]
NAMES = ["contracts", "", "exec", "run", "buffers.miniBatch", "exec.trainMADDPG", *LEARNERS, *WORLDS, *TOOLS]
MODULES = [f"rlcompose.{name}".rstrip(".") for name in NAMES]
HEAD = """# Reference

Made from the source by `python docs/makeReference.py`.
A class shows how it is built, and then how it is called. For keys, see each script's `--help`.

| Type | Shape |
|---|---|
| `State` | An array, with one more leading axis for a batch. The chase has (bodies, 4): x, y, vx, vy |
| `PerAgent` | For each agent, (size,) or a reward. In a batch, (worlds, size) or (worlds,) |
| `Tensor`, `Tensors` | (rows, size), where a reward, a discount or a value has size 1; and one such for each agent |
| `Array`, `Rng` | A NumPy array, and a NumPy generator |
"""


@cache
def parse(module: str) -> ast.Module:
    parts = module.split(".")[1:]
    path = (
        ROOT.joinpath(*parts)
        if parts[:1] in (["environment"], ["exec"], ["visualize"])
        else ROOT.joinpath("src", *parts)
    )
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8"))


def nameOf(node: ast.stmt) -> str:
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node)
    return getattr(target, "id", getattr(target, "name", "_"))


def withDocs(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    """Pair each statement with its docstring, which follows an assignment."""
    for node, following in itertools.zip_longest(body, body[1:]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node, ast.get_docstring(node) or ""
        else:
            isText = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            yield node, str(following.value.value) if isText else ""


def find(module: str, name: str) -> tuple[str, ast.stmt, str]:
    """Follow imports to the module that defines a name, and give that with the definition and its docstring."""
    for node, doc in withDocs(parse(module).body):
        if nameOf(node) == name:
            return module, node, doc
    for node in ast.walk(parse(module)):
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            if node.module == "rlcompose.algorithms":  # a module, not a piece
                return f"{node.module}.{name}", node, f"The module {node.module}.{name}."
            return find(str(node.module), name)
    raise LookupError(f"{module} lacks {name}")


def publicNames(module: str) -> list[str]:
    body = parse(module).body
    if listed := [ast.literal_eval(node.value) for node in body if nameOf(node) == "__all__"]:
        return sorted(listed[0], key=str.lower)
    defined = [(node, doc) for node, doc in withDocs(body) if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return [node.name for node, doc in defined if doc and node.name[0] != "_" and node.name != "main"]


def signature(function: ast.FunctionDef) -> str:
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix("cls").removeprefix(", ")
    result = ast.unparse(function.returns).strip("'") if function.returns else "None"
    return f"({arguments.removesuffix(', /')})" + ("" if result == "None" else f" -> {result}")


def fieldsOf(node: ast.ClassDef) -> Iterator[str]:
    """Spell a dataclass's fields as its constructor's arguments."""
    if "kw_only=True" in "".join(map(ast.unparse, node.decorator_list)):
        yield "*"
    for field in (part for part in node.body if isinstance(part, ast.AnnAssign)):
        kind, default = ast.unparse(field.annotation), ast.unparse(field.value) if field.value else ""
        if default.startswith("field("):
            options = {keyword.arg: ast.unparse(keyword.value) for keyword in field.value.keywords}
            if options.get("init") == "False":
                continue
            default = options.get("default", "..." if "default_factory" in options else "")
            yield from ["*"] * ("kw_only" in options)
        if not kind.startswith("ClassVar"):
            yield "*" if kind == "KW_ONLY" else f"{nameOf(field)}: {kind}" + (default and f"={default}")


def construction(module: str, node: ast.ClassDef) -> str:
    bases = [ast.unparse(base) for base in node.bases]
    if built := [part for part in node.body if nameOf(part) == "__init__"]:
        return signature(built[0])
    if "Protocol" in bases or not (node.decorator_list or "NamedTuple" in bases or bases[:1] == []):
        return ""
    inherited = [find(module, base)[1] for base in bases if base != "NamedTuple" and "[" not in base]
    return f"({', '.join(dict.fromkeys(field for own in [*inherited, node] for field in fieldsOf(own)))})"


def asText(doc: str, indent: str) -> str:
    """Give a docstring's paragraphs on a line each, and keep its lists."""
    paragraphs = (paragraph.replace("\n- ", "\0- ").split("\0") for paragraph in doc.split("\n\n"))
    return f"\n\n{indent}".join(f"\n{indent}".join(" ".join(line.split()) for line in own) for own in paragraphs)


def entry(module: str, name: str) -> str:
    module, node, doc = find(module, name)
    if not doc:
        raise LookupError(f"{module}.{name} is public and has no docstring")
    head, members = f"`{name}{signature(node)}`" if isinstance(node, ast.FunctionDef) else f"`{name}`", []
    if isinstance(node, ast.ClassDef):
        head = f"`{name}{construction(module, node)}`"
        for part, own in withDocs(node.body):
            isMethod = isinstance(part, ast.FunctionDef) and "property" not in "".join(
                map(ast.unparse, part.decorator_list)
            )
            if nameOf(part) == "__call__":
                head, doc = f"{head}, called as `{signature(part)}`", f"{doc}\n\n{own}".strip()
            elif nameOf(part)[0] != "_" and (own or "Protocol" in map(ast.unparse, node.bases)):
                shown = f"`{nameOf(part)}{signature(part) if isMethod else ''}`"
                members.append(f"\n  - {shown}" + (own and f": {asText(own, '    ')}"))
    return f"- {head}<br>\n  {asText(doc, '  ')}{''.join(members)}"


def render() -> str:
    """Give the page. A name that several modules offer is described under the first."""
    contents = ", ".join(f"[{module}](#{module.replace('.', '').lower()})" for module in MODULES)
    sections, homes = [HEAD, contents + "\n"], dict[tuple[str, str], str]()
    for module in MODULES:
        entries = [
            entry(module, name)
            if (home := homes.setdefault((find(module, name)[0], name), module)) == module
            else f"- `{name}`, as in {home}"
            for name in publicNames(module)
        ]
        sections.append(
            f"## {module}\n\n{asText(ast.get_docstring(parse(module)) or '', '')}\n\n" + "\n".join(entries) + "\n"
        )
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
