"""Compiled Gibbs samplers, for one block of weights under normal noise.

Read laplace.py first: its ``sweep`` names every other piece.

The notation throughout:

    σ   the noise sd
    t   the scale of the weights' prior, and ρ = t/σ
    u   the penalised weights, less the prior's mean and in its units:  u_j | λ_j ~ Normal(0, t²λ_j)
    λ   their local variances, which are 1 under a Gaussian prior and exponential under a Laplace one
    Q   orthonormal columns: the directions of u that the data have seen
    b   the least-squares estimate along those:  b | u ~ Normal(Qᵀu, σ²D), with D diagonal
    K   the covariance of b over σ², once u is integrated out:  K = D + ρ²·QᵀΛQ, with Λ = diag(λ)

In Park and Casella's (2008) notation, their λ is 1/ρ, and their τ_j² is ρ²λ_j.

The intercept and any other flat coefficients are integrated out while a chain runs, and drawn afterwards.

    Kernels, one for each prior    gaussian.py, laplace.py; kernels.py says what they have in common
    A second one for Laplace       one_by_one.py, for many weights
    Kernels for sparse priors      horseshoe.py and spike_and_slab.py, on sparse.py
    Moves that they are made of    collapsed.py, weights.py, collinear.py, slicing.py
    What the moves are given       directions.py, scales.py, hyperpriors.py
    Running a kernel               chains.py, for MCMCRegressor; step.py, for pm.sample; local_variances.py, in a sweep
    Tools                          linalg.py, compiling.py
"""
