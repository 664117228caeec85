"""Regression with Student-t noise. No summary suffices for it, so everything here works on the rows.

space.py and dense.py state the posterior, search.py finds its modes, and proposal.py fits a distribution to them.
The twin weighs points from that distribution, and the sampler jumps to them.
"""
