"""The demo: one posterior found in three ways (answers.py), compared in a table and in a figure."""
