"""Measurements behind docs/measurements.md: ``make bench``, and the other targets of the Makefile."""
