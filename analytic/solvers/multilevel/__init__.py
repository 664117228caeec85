"""Group effects and smooths: the conjugate posterior with any number of scales.

    y = X·θ + Z·b + noise,   b ~ Normal(0, σ²·T·Tᵀ) in each level

Read them in this order:

    analytic/levels.py   arranges the data by level
    elimination.py       integrates out b, and conditional.py then θ
    space.py             makes a density of the scales from that
    rule.py              integrates it, by grid.py or sobol.py, around the peak that search.py finds
    twin.py              mixes the conditional posteriors over the result; scales.py has the scales' own

collapsed.py offers the same pieces to the sampler. thinning.py, probing.py, tabulation.py and iterative.py save time.
"""
