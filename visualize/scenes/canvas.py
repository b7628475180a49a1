"""Smooth discs, lines and captions in an environment's own coordinates. Pillow draws a frame in a few milliseconds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlcompose.contracts import Array
from rlcompose.visualize.scenes.look import Colour

# Multiples of 4 come through Pillow's palette lookup unchanged.
PAPER: Colour = (252, 252, 252)
INK: Colour = (44, 48, 56)
RED: Colour = (216, 52, 48)
GREEN: Colour = (36, 160, 84)
BLUE: Colour = (40, 108, 208)
GREY: Colour = (148, 152, 156)
AMBER: Colour = (252, 180, 16)


def fade(colour: Colour, strength: float) -> Colour:
    """Mix a colour with the paper: strength 1 is the colour itself."""
    red, green, blue = (round(paper + strength * (ink - paper)) for ink, paper in zip(colour, PAPER, strict=True))
    return red, green, blue


@dataclass(frozen=True)
class View:
    """The square of the environment that a picture shows."""

    halfWidth: float
    x: float = 0.0
    y: float = 0.0


class Canvas:
    """A square picture, drawn oversized and then shrunk so that its edges are smooth. Lengths are the environment's."""

    def __init__(self, view: View, size: int, oversample: int = 2) -> None:
        self.view, self.oversample = view, oversample
        self.image = Image.new("RGB", (size * oversample,) * 2, PAPER)
        self.pen = ImageDraw.Draw(self.image)
        self.scale = self.image.width / (2 * view.halfWidth)
        self.hair = view.halfWidth / 280
        """A thin line's width, which looks the same in every view."""

    def _pixels(self, points: Array | Sequence[Sequence[float]]) -> list[tuple[float, float]]:
        middle = self.image.width / 2
        pixels = (np.asarray(points, float) - (self.view.x, self.view.y)) * (self.scale, -self.scale) + middle
        return [(x, y) for x, y in pixels.clip(-20 * middle, 20 * middle).tolist()]

    def _dot(self, x: float, y: float, diameter: int, colour: Colour) -> None:
        left, top = round(x - diameter / 2), round(y - diameter / 2)
        self.pen.ellipse((left, top, left + diameter - 1, top + diameter - 1), colour)

    def disc(self, centre: Array | Sequence[float], radius: float, colour: Colour) -> None:
        """Fill a circle."""
        self._dot(*self._pixels(np.asarray([centre]))[0], max(round(2 * radius * self.scale), 1), colour)

    def polygon(self, corners: Array | Sequence[Sequence[float]], colour: Colour) -> None:
        """Fill a polygon."""
        self.pen.polygon(self._pixels(corners), colour)

    def square(self, halfWidth: float, colour: Colour) -> None:
        """Fill a square around the origin."""
        self.polygon(halfWidth * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]), colour)

    def line(self, points: Array | Sequence[Sequence[float]], width: float, colour: Colour) -> None:
        """Draw a line with round ends through some points."""
        self.trail(points, width, colour, np.ones(len(points) - 1))

    def trail(
        self, points: Array | Sequence[Sequence[float]], width: float, colour: Colour, strengths: Iterable[float]
    ) -> None:
        """Draw a line whose every segment has a strength of its own: the weaker, the paler and thinner."""
        pixels = self._pixels(points)
        for start, end, strength in zip(pixels, pixels[1:], strengths, strict=False):
            thickness, shade = max(round(width * self.scale * (1 + strength) / 2), 1), fade(colour, strength)
            self.pen.line([start, end], shade, thickness)
            self._dot(*start, thickness, shade)
            self._dot(*end, thickness, shade)

    def pointAt(self, centre: Array, radius: float, colour: Colour) -> None:
        """Put an arrowhead at the edge if a disc lies wholly outside the view."""
        middle = np.array([self.view.x, self.view.y])
        offset = centre - middle
        if np.abs(offset).max() > self.view.halfWidth + radius:
            tip = offset.clip(2 * self.hair - self.view.halfWidth, self.view.halfWidth - 2 * self.hair)
            x, y = self.hair * (offset - tip) / np.linalg.norm(offset - tip)
            self.polygon(middle + tip + np.array([[0, 0], [-16, 8], [-16, -8]]) @ [[x, y], [-y, x]], colour)

    def write(self, text: str, left: Array, height: float) -> None:
        """Write a line that starts at a point."""
        letters, (x, y) = _lettering(text, max(round(height * self.scale), 4)), self._pixels(left[None])[0]
        self.image.paste(INK, (round(x), round(y - letters.height / 2)), letters)

    def finish(self) -> Image.Image:
        """Give the picture at its final size."""
        return self.image.reduce(self.oversample)


@lru_cache(maxsize=1024)
def _lettering(text: str, height: int) -> Image.Image:
    font = _font(height)
    mask = Image.new("L", (int(font.getlength(text)) + 2, height))
    ImageDraw.Draw(mask).text((0, height / 2), text, 255, font, anchor="lm")
    return mask


@lru_cache(maxsize=8)
def _font(height: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(height / 2)


@lru_cache(maxsize=8)
def _swatch(diameter: int) -> Image.Image:
    mask = Image.new("L", (4 * diameter,) * 2)
    ImageDraw.Draw(mask).ellipse((0, 0, 4 * diameter - 1, 4 * diameter - 1), 255)
    return mask.reduce(4)


def addCaptions(
    picture: Image.Image, left: str, right: str, legend: Sequence[tuple[str, Colour]], note: str = ""
) -> Image.Image:
    """Put two captions above a picture, and a legend and a note below, where they cover nothing."""
    band = 2 * round(picture.width / 30)
    gap = band // 3
    page = Image.new("RGB", (picture.width, picture.height + band * (1 + bool(legend) + bool(note))), PAPER)
    page.paste(picture, (0, band))
    page.paste(INK, (gap, 0), _lettering(left, band))
    page.paste(INK, (page.width - gap - _lettering(right, band).width, 0), _lettering(right, band))
    labels = [_lettering(name, band) for name, _ in legend]
    x, y = (page.width - sum(label.width + 3 * gap for label in labels)) // 2 + gap, picture.height + band
    for label, (_, colour) in zip(labels, legend, strict=True):
        page.paste(colour, (x, y + gap), _swatch(gap + 1))
        page.paste(INK, (x + gap * 3 // 2, y), label)
        x += label.width + 3 * gap
    if note:
        small = _lettering(note, band * 5 // 6)
        page.paste(INK, ((page.width - small.width) // 2, page.height - band), small)
    return page
