"""Animations and plots. None needs a display, and none imports TensorFlow."""
