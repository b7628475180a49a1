"""Names for bodies, runs and settings. Users' text stays within a file's name."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_USUAL = {"num": "number of", "sheeps": "sheep", "gmv": "GMV", "orr": "ORR", "kl": "KL"}


def nameBodies(roles: Iterable[str]) -> Iterator[str]:
    """Name a scene's bodies by their role and their rank in it: wolf0, wolf1, sheep0."""
    counts: Counter[str] = Counter()
    for role in roles:
        yield f"{role}{'_' * role[-1:].isdigit()}{counts[role]}"
        counts[role] += 1


def nameAfter(settings: Mapping[str, Any]) -> str:
    """Spell settings as part of a file name."""

    def spell(value: Any) -> str:
        if isinstance(value, list) and value and all(re.fullmatch(r"\w+", str(part)) for part in value):
            return "-".join(map(spell, value))
        return value if isinstance(value, str) else json.dumps(value, sort_keys=True).removesuffix(".0")

    return safeName("_".join(f"{key}={spell(value)}" for key, value in settings.items()))


def safeName(name: str, marks: str = "_=.+-") -> str:
    """Keep letters, digits and `marks`. A hash stands in for the rest, and for what is too long."""
    safe = re.sub(f"[^A-Za-z0-9{re.escape(marks)}]+", "-", name)[:120].rstrip(".")
    return name if safe == name else f"{safe}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def inWords(name: str) -> str:
    """Split a camelCase name into words."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = re.sub(r"(?<= )[A-Z](?=[a-z])", lambda capital: capital[0].lower(), words)
    return " ".join(_USUAL.get(word, word) for word in words.split(" "))
