"""Play a film in a window, where there is a display, or in a notebook."""

import tempfile
import time
from pathlib import Path

import numpy as np

from rlcompose.environment.display import hasDisplay
from rlcompose.visualize.scenes.writers import Film, asImages, writeGif
from rlcompose.visualize.templates import dataAddress


def canOpenWindow() -> bool:
    """Tell whether there is a display, and a toolkit with which matplotlib can use it."""
    if not hasDisplay():
        return False
    from matplotlib import pyplot
    from matplotlib.backends import backend_registry

    return backend_registry.resolve_backend(pyplot.get_backend())[1] is not None


def playInline(film: Film) -> None:
    """Show a film below a notebook's cell, as a GIF that the notebook holds."""
    from IPython.display import display

    with tempfile.TemporaryDirectory() as scratch:
        writeGif(film, path := Path(scratch, "film.gif"))
        picture = f'<img alt="Episodes" src="{dataAddress(path.read_bytes(), "image/gif")}">'
    display({"text/html": picture, "text/plain": "an animation"}, raw=True)


def playInWindow(film: Film) -> None:
    """Play a film once, by the clock, or until its window is closed."""
    from matplotlib import pyplot

    images = asImages(film.frames)
    first = next(images)
    with pyplot.rc_context({"toolbar": "none"}):
        figure = pyplot.figure(figsize=(first.width / 100, first.height / 100), dpi=100)
    try:
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        shown = axes.imshow(first, interpolation="bilinear")
        if figure.canvas.manager is not None:
            figure.canvas.manager.set_window_title(film.title)
        pyplot.pause(0.3)
        start = drawn = time.monotonic()
        for count, image in enumerate(images, 1):
            if not pyplot.fignum_exists(figure.number):
                return
            early = start + count * film.frameSeconds - time.monotonic()
            if early > 0 or time.monotonic() - drawn > 0.1:  # a slow display skips frames rather than lag
                time.sleep(max(early, 0))
                shown.set_data(np.asarray(image))
                figure.canvas.draw()
                figure.canvas.flush_events()
                drawn = time.monotonic()
        time.sleep(0.5)
    finally:
        pyplot.close(figure)
