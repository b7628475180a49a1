"""Linux control groups, by which clusters and containers ration memory and cores."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def groupsOf(controller: str, root: Path) -> Iterator[tuple[Path, bool]]:
    """Give the folders of this process's groups and those above them, each with whether it is of version 2."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own, mount = Path(group.lstrip("/")), root / "sys/fs/cgroup" / controllers
                yield from ((mount / folder, not controllers) for folder in (own, *own.parents))
