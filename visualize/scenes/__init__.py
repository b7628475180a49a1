"""Painting each kind of scene, and writing the frames."""
