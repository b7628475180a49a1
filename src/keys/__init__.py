"""Keys: how they are declared, typed and checked, and those that every run has."""
