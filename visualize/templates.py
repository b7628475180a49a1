"""Web pages from Jinja's templates, which escape all that is put in them."""

import base64
from pathlib import Path
from typing import Any

from rlcompose.storage.files import PathLike, replacing


def dataAddress(content: bytes, mediaType: str) -> str:
    """Spell a file so that a page holds it."""
    return f"data:{mediaType};base64,{base64.b64encode(content).decode()}"


def writePage(template: str, path: PathLike, **content: Any) -> None:
    """Fill one of this package's templates, and write it as it comes."""
    import jinja2  # late: most pictures are no pages

    loader, strict = jinja2.FileSystemLoader(Path(__file__).parent), jinja2.StrictUndefined
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=strict, trim_blocks=True, lstrip_blocks=True)
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(pages.get_template(template).generate(content))
