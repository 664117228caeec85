"""Priors on the weights, a file for each family, and priors on their scales."""

# isort: off
# Importing a family registers it, and messages list the families in this order.
from . import gaussian, laplace, flat, horseshoe, spike_and_slab  # noqa: F401
