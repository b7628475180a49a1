"""List all that users' programs may rely on. `python tests/publicSurface.py > tests/fixtures/public.txt` pins it."""

import contextlib
import dataclasses
import enum
import importlib
import inspect
import io
import json
import pkgutil
import re

import rlcompose
from rlcompose.exec import cli
from rlcompose.exec.experiment import BUILT_IN, loadExperiment


def _isOurs(thing):
    return getattr(thing, "__module__", "").startswith("rlcompose")


def _spelled(function):
    """A signature without annotations, and with ... for a default that is not a plain value."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        isPlain = parameter.default is parameter.empty or isinstance(
            parameter.default, int | float | str | tuple | None
        )
        parameters.append(parameter.replace(annotation=parameter.empty, default=parameter.default if isPlain else ...))
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _linesOfClass(name, cls):
    if issubclass(cls, enum.Enum):
        return [f"{name}.{member.name} = {member.value}" for member in cls]
    isBuilt = dataclasses.is_dataclass(cls) or issubclass(cls, tuple) or _isOurs(cls.__init__)
    lines = [name + (_spelled(cls) if isBuilt else "")]  # a condition's keys are listed with its script
    for member, value in inspect.getmembers_static(cls):
        value = getattr(value, "__func__", value)
        if member == "__call__" or not member.startswith("_"):
            if inspect.isfunction(value) and _isOurs(value):
                lines.append(f"{name}.{member}{_spelled(value)}")
            elif isinstance(value, property) and _isOurs(value.fget):
                lines.append(f"{name}.{member}")
    return lines


def _modules():
    yield rlcompose
    for top in ("", ".environment", ".visualize", ".exec"):  # an editable install maps these folders one by one
        package = importlib.import_module(f"rlcompose{top}")
        yield package
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            yield importlib.import_module(found.name)


def _flagsOf(script):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        cli.main([script, "--help"])
    return re.findall(r"(?<=[\[ ])--\w[\w-]*", text.getvalue().split("\n\n")[0])


def publicSurface():
    lines = set()
    for module in _modules():
        for name in getattr(module, "__all__", ()):
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(thing):
                lines.update(_linesOfClass(path, thing))
            else:
                lines.add(path + (_spelled(thing) if inspect.isfunction(thing) else ""))
    for script in [*BUILT_IN, *cli.TOOLS]:
        lines.update(f"{script} {flag}" for flag in _flagsOf(script))
    for script in BUILT_IN:
        defaults = loadExperiment(script).Condition.defaults()
        lines.update(f"{script} {key}={json.dumps(default)}" for key, default in defaults.items())
    return sorted(lines)


if __name__ == "__main__":
    print(*publicSurface(), sep="\n")
