"""From what a user types or saves to a dict of settings."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcompose.errors import BadInput
from rlcompose.storage.reading import readTextFile

MAX_BYTES = 1_000_000
MAX_NESTING = 16
SUGGESTED = "suggested"
"""The key that repeats what came from shipped conditions."""

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[“„][^“”"]*[”“]|‘[^‘’']*’|,(?=\s*[\]})])|[()]|[^\s"'{}\[\](),:]+""")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_CURLY = "“”„‘’"
_STRING_OR_COMMENT = re.compile(r"""(?s:"{3}.*?"{3}|'{3}.*?'{3})|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*""")
_BACKSLASH = "a backslash, which starts an escape between double quotes; write the path with / or with single quotes"
_COMMA_LIST = r"\[\s*-?0,\d+(\s*[,;]\s+-?\d+,\d+)+\s*\]"
_DECIMAL_COMMA = "a decimal comma; write the number with a point, as in 0.85"


def readScalar(text: str) -> Any:
    """Read a number, a truth value or null; any other text stays text."""
    word = text.strip()
    if re.fullmatch(r"[-+]?\d{1,100}", word):
        return int(word)
    return float(word) if _NUMBER.fullmatch(word) else _WORDS.get(word.lower(), text)


def _withoutDuplicates(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise BadInput(f"{key} is given twice")
        settings[key] = value
    return settings


def _respell(match: re.Match[str]) -> str:
    """Spell one token of a Python dict, or of JSON whose quotes a shell has eaten, as JSON."""
    token = match.group()
    if token[0] == '"':
        return token
    if token[0] == "'" or (len(token) > 1 and token[0] in _CURLY and token[-1] in _CURLY):
        return json.dumps(token[1:-1])
    if token[0] in _CURLY or token[-1] in _CURLY:
        return token  # its partner is a plain quote, or is missing; the parser stops at it
    return {",": " ", "(": "[", ")": "]"}.get(token) or json.dumps(readScalar(token))


def _checkNesting(value: Any, depth: int = 0) -> None:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _checkNesting(child, depth + 1)


def _inLine(text: str, position: int, slip: str) -> str:
    line = text.count("\n", 0, position) + 1
    return f"line {line} has {slip}"


def _withoutStrings(text: str) -> str:
    """Blank out strings and comments, and keep all else in its place."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(".", "_", found[0]), text)


def _slipIn(text: str, isToml: bool) -> str | None:
    """Name what copying from a page or from another format has left in text that cannot be read."""
    bare, curly = _withoutStrings(text), 'a curly quote; type a plain " in its place'
    slips = [(text, r"^[ \t]*```", "a Markdown fence; delete it")]
    if isToml:
        slips += [(bare, "\xa0", "a no-break space; type a plain one"), (bare, f"[{_CURLY}]", curly)]
    else:
        slips += [(text, r"(^|[ \t])(//|/\*|#)", "a comment, which JSON lacks; delete it, or use TOML")]
        slips += [(_withoutStrings(re.sub(r"[“„][^“”\"\n]*[”“]|‘[^‘’'\n]*’", "", text)), f"[{_CURLY}]", curly)]
    noEscape = r"""\\(?![\\"/bfnrt\n]|u[0-9a-fA-F]{4})|\\"[ \t,\]}]*$"""
    slips += [(text, rf"""^[^#'\n]*?"(?:[^"\\\n]|\\.)*?(?:{noEscape})""", _BACKSLASH)]
    slips += [(bare, r"[:=]\s*[-+]?\d+,\d+(?![\w.]*\s*[:=])", _DECIMAL_COMMA)]
    slips += [(bare, _COMMA_LIST, _DECIMAL_COMMA)]
    for searched, pattern, slip in slips:
        if found := re.search(pattern, searched, re.MULTILINE):
            return _inLine(searched, found.end(), slip)
    return None


def _silentSlipIn(text: str, beside: Path) -> str | None:
    """Name what can be read, but not as it was meant: a Windows path, or a list of numbers with decimal commas."""
    for string in _STRING_OR_COMMENT.finditer(text):
        if string[0][0] != '"' or not (escapes := set(re.findall(r"\\(\\|\w(?=\w)|[bf])", string[0])) & set("bfnrt")):
            continue
        top = re.split(r"[\\/]", string[0][1:])[0]  # a line break or a tab may be meant, unless it follows a folder
        isFolder = top.strip() and any(os.path.isdir(folder / top) for folder in (Path(), beside))  # noqa: PTH112 (long text is no path)
        if escapes & set("bf") or isFolder or re.match(r'"[A-Za-z]:\\\w+[\\."]', string[0]):
            return _inLine(text, string.start(), _BACKSLASH)
    if found := re.search(_COMMA_LIST, _withoutStrings(text)):
        return _inLine(text, found.start(), _DECIMAL_COMMA)
    return None


def readText(text: str, source: str, *, isToml: bool = False, beside: Path = Path()) -> Any:
    """Read TOML, or JSON in any of the spellings that shells and Python leave it in. Paths may start `beside` it."""
    try:
        if isToml:
            value = tomllib.loads(text)
        else:
            respelled = _TOKEN.sub(_respell, text)
            value = json.loads(respelled, object_pairs_hook=_withoutDuplicates)
        _checkNesting(value)
    except json.JSONDecodeError as error:
        near = " ".join(error.doc[max(error.pos - 20, 0) : error.pos + 20].split())
        cause = _slipIn(text, isToml) or f"{error.msg.lower()} in line {error.lineno}, near {near}"
        raise BadInput(f"{source} is not valid JSON: {cause}") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{source} is not valid TOML: {_slipIn(text, isToml) or error}") from None
    except RecursionError:
        raise BadInput(f"{source} is nested more than {MAX_NESTING} deep") from None
    if slip := _silentSlipIn(text, beside):
        raise BadInput(f"{source}: {slip}")
    return value


def readFile(path: Path) -> Any:
    """Read a `.json` or `.toml` file in UTF-8 or UTF-16, with or without a byte-order mark."""
    text = readTextFile(path, MAX_BYTES, "a file of settings")
    if not text.strip():
        raise BadInput(f"{path} is empty")
    return readText(text, str(path), isToml=path.suffix.lower() == ".toml", beside=path.parent)


def findFile(name: str, shipped: Path | None) -> Path:
    """Find a user's file, or else one of that name among those that ship with the package."""
    candidates = [Path(name)]
    if shipped:
        candidates += [shipped / name.removeprefix("exec/conditions/"), shipped / f"{name}.json"]
        candidates += [shipped / f"{name}.toml"]
    try:
        return next(path for path in candidates if path.exists() and not path.is_dir())
    except (StopIteration, OSError):
        raise BadInput(f"{name[:200]!r} is not JSON, key=value or a file that exists") from None


def readCondition(path: Path, shipped: Path | None) -> Any:
    """Read a file of settings. Those of a shipped one are suggestions, which a script's own pieces may leave unused."""
    settings = readFile(path)
    return settings | {SUGGESTED: settings} if shipped and path.resolve().parent == shipped.resolve() else settings


def mergeConditions(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge settings in order."""
    merged = {key: value for part in parts for key, value in part.items()}
    suggested = [own for part in parts if isinstance(own := part.get(SUGGESTED), Mapping)]
    return merged | {SUGGESTED: mergeConditions(suggested)} if suggested else merged


def _unquoted(value: str) -> str:
    """Take off curly quotes, as the shell would have taken off plain ones."""
    return value[1:-1] if len(value) > 1 and value[0] in _CURLY and value[-1] in _CURLY else value


def parseCondition(words: Sequence[str], shipped: Path | None = None) -> dict[str, Any]:
    """Read `[CONDITION] [key=value ...]`, where CONDITION is JSON text or files, merged in order."""
    pairs = [(word, _ASSIGNMENT.fullmatch(word)) for word in words]
    text = " ".join(word for word, match in pairs if not match).strip()  # cmd splits unquoted JSON at its spaces
    if len(text) > 1 and text[0] == text[-1] == "'":
        text = text[1:-1].strip()
    if text.startswith("<") and text.endswith(">"):
        text = f"{{{text[1:-1]}}}"
    names = [word for word, match in pairs if not match and word.strip()] if text[:1] not in "{[<" else []
    parts = [readCondition(findFile(name.strip("'"), shipped), shipped) for name in names]
    parts = parts or [readText(text or "{}", "the condition")]
    if not all(isinstance(part, dict) for part in parts):
        raise BadInput('a condition must be keys with values, such as {"numWolves": 3}')
    return mergeConditions(parts) | _withoutDuplicates((match[1], _unquoted(match[2])) for _, match in pairs if match)
