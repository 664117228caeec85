"""The command line: tables in, reports out. Nothing here is a Python interface."""
