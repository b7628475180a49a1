"""Studies: a grid of conditions times seeds, run here or on a cluster, and what is learned from them."""
