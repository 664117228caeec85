"""Measurements behind the tables in docs/: ``make bench``, and the other targets of the Makefile."""
