"""Distributions of the noise, a file for each family. Importing a family registers it."""

from . import normal, student  # noqa: F401
