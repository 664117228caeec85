"""The priors in PyMC's own distributions, a file for each family. Importing a family registers it."""

from . import gaussian, horseshoe, laplace, spike_and_slab  # noqa: F401
