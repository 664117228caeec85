"""Measurements behind the tables in docs/: ``python -m bayestwin.scripts.benchmarks SUITE``."""
