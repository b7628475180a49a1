"""Convolutions over the images among a network's inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcompose.contracts import Architecture, Array, Image, Rng, Tensor, Tensors
from rlcompose.learning.architectures import MakeNetwork
from rlcompose.learning.loading import tf

FIRST_SIDE, LAST_SIDE = 24, 6
"""The first layer's stride leaves at most so many cells a side. Further layers halve that until it is this or less."""
FIRST_CHANNELS, CHANNELS = 16, 32


def _layersFor(image: Image) -> tuple[list[tuple[int, int, int, int]], int]:
    """Give the shapes of an image's kernels, each twice as wide as its stride, and the number of features."""
    before, height, width, after = image.axes
    shapes = list[tuple[int, int, int, int]]()
    stride, channels = max(math.ceil(max(height, width) / FIRST_SIDE), 2), before * after
    while not shapes or max(height, width) > LAST_SIDE:
        shapes.append((2 * stride, 2 * stride, channels, channels := CHANNELS if shapes else FIRST_CHANNELS))
        height, width, stride = math.ceil(height / stride), math.ceil(width / stride), 2
    return shapes, height * width * channels


@dataclass(frozen=True)
class Encoded:
    """A `body` that is given the features of each image, and then the other inputs in their order."""

    images: Sequence[Image]
    body: Architecture

    def draw(self, rng: Rng) -> list[Array]:
        shapes = [shape for image in self.images for shape in _layersFor(image)[0]]
        kernels = [rng.uniform(-1, 1, shape) * (6 / math.prod(shape[:3])) ** 0.5 for shape in shapes]
        return [*(part for kernel in kernels for part in (kernel, np.zeros(kernel.shape[3]))), *self.body.draw(rng)]

    def __call__(self, parameters: Tensors, inputs: Tensor) -> Tensor:
        edges = [0, *(edge for own in self.images for edge in (own.start, own.columns.stop)), inputs.shape[1]]
        parts, features, unused = tf.split(inputs, np.diff(edges).tolist(), axis=1), [], iter(parameters)
        for image, pixels in zip(self.images, parts[1::2], strict=True):
            (before, height, width, after), (shapes, numFeatures) = image.axes, _layersFor(image)
            cells = tf.transpose(tf.reshape(pixels, [-1, before, height, width, after]), [0, 2, 3, 1, 4])
            cells = tf.reshape(cells, [-1, height, width, before * after])
            for shape in shapes:
                cells = tf.nn.relu(tf.nn.conv2d(cells, next(unused), shape[0] // 2, "SAME") + next(unused))
            features.append(tf.reshape(cells, [-1, numFeatures]))
        return self.body(list(unused), tf.concat([*features, *(part for part in parts[::2] if part.shape[1])], 1))


def withEncoders(make: MakeNetwork, images: Sequence[Image], offset: int = 0) -> MakeNetwork:
    """Give the function that puts convolutions before an architecture, for images that begin so many inputs later."""
    if not images:
        return make
    moved = [replace(image, start=image.start + offset) for image in sorted(images, key=lambda own: own.start)]
    gained = sum(_layersFor(image)[1] - math.prod(image.shape) for image in images)

    def makeEncoded(inputSize: int, outputSize: int) -> Any:
        return Encoded(moved, make(inputSize + gained, outputSize))

    return makeEncoded
