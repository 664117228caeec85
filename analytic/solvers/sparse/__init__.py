"""The twins of the sparse priors.

Horseshoe        horseshoe.py weighs particles, whose local variances sequential.py draws one after another
Spike-and-slab   spike_and_slab.py sums over every subset (enumeration.py), at each node of a lattice.py of scales;
                 drawn.py reads its quantiles from independent draws, and noise.py has σ's part of the likelihood
Both             search.py looks for a few columns that explain y, for chains to start from and the check to compare
"""
