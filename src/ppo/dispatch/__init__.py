"""Hierarchical PPO for a city's cells in groups."""
