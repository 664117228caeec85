"""The spike-and-slab twin: enumeration.py sums over every subset, at each node of twin.py's grid of scales."""
