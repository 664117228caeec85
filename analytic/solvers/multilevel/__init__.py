"""Group effects and smooths: the conjugate posterior with any number of scales.

    y = X·θ + Z·b + noise,   b ~ Normal(0, σ²·T·Tᵀ) in each level

elimination.py integrates out b, and conditional.py then θ. space.py makes a density of the scales from that, which
grid.py or sobol.py integrates, and twin.py mixes the conditional posteriors over the result.
"""
