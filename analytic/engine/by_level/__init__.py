"""The conjugate posterior with group effects, smooths or local variances.

    y = X·θ + Z·b + noise,   b ~ Normal(0, σ²·T·Tᵀ) in each level

analytic/levels.py arranges the data by level. elimination.py integrates out b, and conditional.py then θ.
tabulation.py and iterative.py save time where there are thousands of levels.
"""
