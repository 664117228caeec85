"""Gibbs samplers for the summarised model. Read laplace.py first: its ``sweep`` names every other piece.

The notation throughout:

    σ   the noise sd
    t   the scale of the weights' prior, and ρ = t/σ
    u   the penalised weights, less the prior's mean and in its units:  u_j | λ_j ~ Normal(0, t²λ_j)
    λ   their local variances, which are 1 under a Gaussian prior and exponential under a Laplace one
    V   orthonormal columns: the directions of u that the data have seen
    b   the least-squares estimate along those:  b | u ~ Normal(Vᵀu, σ²D), with D diagonal

The intercept and any other flat coefficients are integrated out while a chain runs, and drawn afterwards.

    Kernels, one for each prior    gaussian.py, laplace.py; kernels.py lists them and says what they have in common
    Kernels for sparse priors      spike_and_slab.py, on sparse.py
    Moves that they are made of    collapsed.py, weights.py, ridges.py, slicing.py
    What the moves are given       directions.py, scales.py, hyperpriors.py
    Running a kernel               chains.py, for MCMCRegressor; step.py, for pm.sample
    Tools                          linalg.py, compiling.py
"""
