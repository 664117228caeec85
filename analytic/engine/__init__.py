"""The engine: given its scales a model is Gaussian, so its twin is ``integrate`` over ``condition``.

    space.py          unbounded coordinates for the scales, and their prior
    conditioning.py   the coefficients' posterior at given scales, by spectral.py or by_level/
    intercept.py      what a prior on the intercept changes in spectral.py
    collapsed.py      the density of the scales that this leaves, with σ's part in noise.py
    modes.py          its peaks, which evidence.py also seeks
    rule.py           its integral, by grid.py or sobol.py
    twin.py           the mixture of the conditional posteriors over that rule, and marginals.py the scales' own

Nothing here knows a family of priors or of noise.
"""
