"""The names and signatures of the TensorFlow 1 scripts, over the same losses, updates and rounds as everything else.

Nothing but `rlcompose.maddpg` and `rlcompose.ddpg`, which are the paths that those scripts import, knows of them.
"""
