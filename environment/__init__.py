"""Worlds as pieces. Nothing here imports TensorFlow."""
