"""Write any stream of RGB frames as a GIF, an MP4, a web page or a sheet. Films are never held whole in memory."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from rlcompose.errors import BadInput, RunFailed, importExtra
from rlcompose.storage.files import PathLike, replacing
from rlcompose.visualize.scenes.canvas import PAPER, fade
from rlcompose.visualize.scenes.look import Colour, Frame
from rlcompose.visualize.templates import dataAddress, writePage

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


@contextmanager
def _encoding(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise RunFailed(f"ffmpeg could not write {path}; check that it is installed and the disk has room") from error


def writeMp4(film: Film, path: PathLike) -> None:
    """Write H.264 video with every frame, at the exact frame rate."""
    ffmpeg, images = importExtra("imageio_ffmpeg", "video"), asImages(film.frames)
    first, rate = next(images), Fraction(1 / film.frameSeconds).limit_denominator(10_000)
    evenSides = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white"
    output = f"{evenSides} -preset veryfast -crf 16 -colorspace smpte170m -movflags +faststart -f mp4".split()
    options = {"codec": "libx264", "quality": None, "macro_block_size": 1, "ffmpeg_log_level": "quiet"}
    with replacing(path) as partial:
        partial.touch()
        video = ffmpeg.write_frames(
            partial.absolute(), first.size, input_params=["-r", str(rate)], output_params=output, **options
        )
        with closing(video):
            for data in chain([None], (image.tobytes() for image in chain([first], images))):
                with _encoding(path):
                    video.send(data)
        with _encoding(path):  # the writer does not tell when ffmpeg fails at the end, but a reader does
            ffmpeg.count_frames_and_secs(partial.absolute())


def asAddresses(film: Film) -> Iterator[str]:
    """Give each frame as a web page holds it."""
    palette = _palette(film.inks)
    for image in asImages(film.frames):
        kind, encoded = "jpeg" if palette is None else "png", io.BytesIO()
        (image if palette is None else _toIndexed(image, palette)).save(encoded, kind, quality=90)
        yield dataAddress(encoded.getvalue(), f"image/{kind}")


def writeHtml(film: Film, path: PathLike) -> None:
    """Write a page that plays, pauses and steps through the frames, and needs no other file."""
    seconds = float(film.frameSeconds)
    writePage("scenes/player.html", path, title=film.title, frameSeconds=seconds, pictures=asAddresses(film))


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
