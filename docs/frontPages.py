"""A hook for MkDocs. It adds the README and the changelog to the site, with links that hold there."""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
PICTURE = "trainedModels/pretrained/chase/hunt.gif"


def on_files(files: Files, config: Any) -> None:
    for name, source in {"index.md": "README.md", "CHANGELOG.md": "CHANGELOG.md", PICTURE: PICTURE}.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / source)))


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace("](docs/", "](").replace("](../CHANGELOG.md", "](CHANGELOG.md")
