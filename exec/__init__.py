"""One script for each experiment or tool, and what the scripts share."""
