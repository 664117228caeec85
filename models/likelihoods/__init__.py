"""The noise in PyMC's own distributions, a file for each family. Importing a family registers it."""

from . import counts, normal, student  # noqa: F401
