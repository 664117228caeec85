"""Learned scales: integrating over them, or setting them by the evidence."""
