"""One-dimensional distributions: fast batches underneath, one SciPy-like class on top."""
