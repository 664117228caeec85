"""A script for each lesson, which the page prints whole and the command runs.

Each stands alone, as a reader would paste it, and ends by printing its ``numbers`` and its ``checks``. Importing one
runs it.
"""
