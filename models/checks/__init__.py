"""Verifying draws: against the analytic twin, against the textbook model, and by simulation."""
