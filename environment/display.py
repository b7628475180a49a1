"""Whether a window can be asked for."""

import os
import sys


def hasDisplay() -> bool:
    """Tell whether there may be a display. Only Linux says when there is none."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
