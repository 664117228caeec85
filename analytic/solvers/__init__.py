"""What the engine cannot do alone: twins for priors and noises that are not Gaussian, and modes.

    laplace/          expectation propagation, corrected by importance sampling
    horseshoe/        sequential importance sampling of the local variances
    spike_and_slab/   a sum over every subset of the columns
    reweighted/       importance sampling around every mode, for noise that is not Gaussian
    map/              the peak of the weights' posterior

analytic/plan.py says which model gets which.
"""
