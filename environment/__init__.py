"""Environments as pieces. Nothing here imports TensorFlow."""
