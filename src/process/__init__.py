"""The process that a script runs in: its console, memory, threads and signals."""
