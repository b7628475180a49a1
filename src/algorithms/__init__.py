"""The algorithms that scripts offer. Each is one module, with its settings, its losses and its builder."""
