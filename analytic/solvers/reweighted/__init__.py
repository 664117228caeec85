"""Regression with noise that is not Gaussian. No summary suffices for it, so everything here works on the rows.

rowwise.py states the posterior. From starts.py, search.py finds its modes, and proposal.py fits a distribution to
them. The twin weighs points from that distribution, and the sampler jumps to them.
"""
