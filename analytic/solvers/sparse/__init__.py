"""The twins of the sparse priors.

Spike-and-slab   spike_and_slab.py sums over every subset (enumeration.py), at each node of a lattice of scales
Both             drawn.py reads quantiles from independent draws; noise.py has the part of the likelihood that is σ's
"""
