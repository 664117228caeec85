"""A Gibbs sampler for the summarised model: a compiled kernel, its chains, and a PyMC step method."""
