"""Verifying draws: against the plain PyMC model, against the analytic twin, and against what is reported."""
