"""The folder of a report's figures and tables. The page holds a copy of each, so it can be sent by itself."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from rlcompose.storage.files import writeText, writing
from rlcompose.storage.names import safeName
from rlcompose.visualize.pages.exports import Table, inCsv, inLatex
from rlcompose.visualize.plots.figures import saveFigure
from rlcompose.visualize.templates import dataAddress

DPI, SHOWN_DPI = 300, 140
OURS = re.compile(r"((factors|conditions|pairs|learning\w*|profile)-.*|crossPlay(Runs)?)\.(pdf|png|csv|tex)")
TYPES = {"pdf": "application/pdf", "png": "image/png", "csv": "text/csv", "tex": "text/x-tex"}


def nameOf(kind: str, measure: str, task: str = "") -> str:
    """Name a figure or a table after its measure, with no dot, at which LaTeX may look for the extension."""
    return safeName("-".join(filter(None, [kind, task, measure.replace(".", "-", 1)])), "_+-")


@dataclass(frozen=True)
class Shelf:
    folder: Path
    _written: set[str] = field(default_factory=set)

    def _file(self, path: Path) -> dict[str, str]:
        self._written.add(path.name)
        return {"name": path.name, "source": dataAddress(path.read_bytes(), TYPES[path.suffix[1:]])}

    def figure(self, figure: Figure, name: str, description: str) -> dict[str, Any]:
        """Save a figure, and give its `png`, its `pdf`, the `width` to show it at and its `description`."""
        shown: dict[str, Any] = {"width": round(SHOWN_DPI * figure.get_figwidth()), "description": description}
        for kind in ("pdf", "png"):
            saveFigure(figure, path := self.folder / f"{name}.{kind}", DPI)
            shown[kind] = self._file(path)
        return shown

    def table(self, table: Table, name: str) -> dict[str, Any]:
        """Save a table, and give its `csv` and its `tex`."""
        files = {}
        for kind, text in (("csv", inCsv(table)), ("tex", inLatex(table))):
            writeText(path := self.folder / f"{name}.{kind}", text)
            files[kind] = self._file(path)
        return files

    def clearOlder(self) -> None:
        """Delete what an earlier report made and this one did not. Files of other names are the user's, and stay."""
        for path in self.folder.glob("*"):
            if OURS.fullmatch(path.name) and path.name not in self._written:
                with writing(path):
                    path.unlink()
