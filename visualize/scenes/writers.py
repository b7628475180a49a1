"""Write any stream of RGB frames as a GIF, an MP4, a web page or a sheet. Films are never held whole in memory."""

import base64
import html
import io
import math
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from importlib.resources import files
from itertools import chain
from string import Template

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from rlcompose.errors import BadInput, RunFailed, importExtra
from rlcompose.storage.files import PathLike, replacing
from rlcompose.visualize.scenes.canvas import PAPER, fade
from rlcompose.visualize.scenes.look import Colour, Frame

SHORTEST_GIF_FRAME = 2  # in hundredths of a second; browsers play anything shorter at a tenth of a second


@dataclass(frozen=True)
class Film:
    """Frames to be played once, each a Pillow image or a (height, width, 3) uint8 array."""

    frames: Iterable[Frame]
    frameSeconds: float
    title: str = ""
    inks: Sequence[Colour] = ()
    """Where the frames use only these colours and their tints, a GIF keeps one palette and does not flicker."""


def asImages(frames: Iterable[Frame]) -> Iterator[Image.Image]:
    """Give each frame as an image of the first one's size."""
    size = None
    for frame in frames:
        image = frame if isinstance(frame, Image.Image) else Image.fromarray(np.asarray(frame)).convert("RGB")
        size = size or image.size
        yield image if image.size == size else image.resize(size)
    if size is None:
        raise BadInput("there are no frames to draw")


def _palette(inks: Sequence[Colour]) -> Image.Image | None:
    if not inks:
        return None
    tints = [fade(ink, strength) for ink in inks for strength in np.linspace(0, 1, 255 // len(inks) + 1)[1:]]
    palette = Image.new("P", (1, 1))
    palette.putpalette(bytes(chain(PAPER, *tints)))
    return palette


def _toIndexed(image: Image.Image, palette: Image.Image | None) -> Image.Image:
    if palette is None:
        return image.quantize(method=Image.Quantize.FASTOCTREE)
    return image.quantize(palette=palette, dither=Image.Dither.NONE)


def _inHundredths(film: Film) -> Iterator[tuple[Image.Image, int]]:
    """Time frames on a GIF's coarse clock without drifting, and drop those that come too fast for it."""
    shown = 0
    for count, image in enumerate(asImages(film.frames), 1):
        duration = round(100 * count * film.frameSeconds) - shown
        if duration >= SHORTEST_GIF_FRAME or count == 1:
            duration = min(max(duration, SHORTEST_GIF_FRAME), 0xFFFF)
            shown += duration
            yield image, duration


def writeGif(film: Film, path: PathLike) -> None:
    """Write a looping GIF. Where the inks are known, it stores of each frame only the part that changed."""
    palette, previous = _palette(film.inks), None
    with replacing(path) as partial, partial.open("wb") as file:
        for image, hundredths in _inHundredths(film):
            box = (0, 0, *image.size)
            if previous is None:
                file.writelines(GifImagePlugin.getheader(_toIndexed(image, palette), info={"loop": 0})[0])
            elif palette is not None:  # a patch with a palette of its own would show its edges
                box = ImageChops.difference(image, previous).getbbox() or (0, 0, 1, 1)
            patch = _toIndexed(image.crop(box), palette)
            options = {"duration": 10 * hundredths, "disposal": 1, "include_color_table": palette is None}
            file.writelines(GifImagePlugin.getdata(patch, box[:2], **options))
            previous = image
        file.write(b";")


def writeMp4(film: Film, path: PathLike) -> None:
    """Write H.264 video with every frame, at the exact frame rate."""
    try:
        ffmpeg = importExtra("imageio_ffmpeg", "video").get_ffmpeg_exe()
    except RuntimeError as error:
        raise BadInput(str(error)) from error
    images = asImages(film.frames)
    first = next(images)
    rate = Fraction(1 / film.frameSeconds).limit_denominator(10_000)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first.width}x{first.height} -framerate {rate} -i -"
    evenSides = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white"
    codec = "-c:v libx264 -preset veryfast -crf 16 -pix_fmt yuv420p -colorspace smpte170m -movflags +faststart -f mp4"
    with replacing(path) as partial, tempfile.TemporaryFile() as log:
        partial.touch()
        command = [ffmpeg, *f"-y -loglevel error {source} {evenSides} {codec}".split(), str(partial.absolute())]
        encoder = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
        assert encoder.stdin is not None
        with suppress(BrokenPipeError), encoder:  # a broken pipe means that ffmpeg has failed, and its log says why
            encoder.stdin.writelines(image.tobytes() for image in chain([first], images))
        if encoder.returncode:
            log.seek(0)
            raise RunFailed(f"ffmpeg could not write {path}: {log.read().decode(errors='replace').strip()}")


def writeHtml(film: Film, path: PathLike) -> None:
    """Write a page that plays, pauses and steps through the frames, and needs no other file."""
    head, tail = files("rlcompose.visualize.scenes").joinpath("player.html").read_text("utf-8").split("$frames")
    palette = _palette(film.inks)
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.write(Template(head).substitute(title=html.escape(film.title), frameSeconds=float(film.frameSeconds)))
        for image in asImages(film.frames):
            kind, encoded = "jpeg" if palette is None else "png", io.BytesIO()
            (image if palette is None else _toIndexed(image, palette)).save(encoded, kind, quality=90)
            file.write(f'"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}",\n')
        file.write(tail)


def writeSheet(stills: Iterable[Frame], path: PathLike) -> None:
    """Write pictures side by side as one PNG."""
    images = list(asImages(stills))
    columns = len(images) if len(images) <= 3 else math.ceil(math.sqrt(len(images)))
    gap = images[0].width // 16
    width, height = images[0].width + gap, images[0].height + gap
    sheet = Image.new("RGB", (columns * width - gap, math.ceil(len(images) / columns) * height - gap), PAPER)
    for index, image in enumerate(images):
        sheet.paste(image, (index % columns * width, index // columns * height))
    with replacing(path) as partial:
        sheet.save(partial, "png")
