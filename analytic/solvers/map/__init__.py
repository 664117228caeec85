"""The MAP: the peak of the weights' posterior at given scales, which minimises

    RSS(w) / 2σ² − log p(w).

That is least squares under a flat prior, ridge under a Gaussian one, and the lasso under a Laplace one. Each file has
a ``Peak`` for some prior, and joint.py puts the flat coefficients, smooths and group effects around it.
"""
