"""DDPG in two wirings, `separate` and `joint`, over the networks and updates that MADDPG uses."""
