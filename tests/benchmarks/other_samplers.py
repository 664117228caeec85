"""Right draws whose dependence is hidden, and faults to plant in any model's draws."""

import emcee
import numpy as np
from scipy import stats
from scipy.special import softmax


def ensemble(problem, seed, walkers=32, steps=2000):
    """emcee's own layout, (step, walker, parameter). The walkers start at exact draws, so they need no warm-up."""
    sampler = emcee.EnsembleSampler(walkers, problem.size, problem.log_density, vectorize=True)
    sampler.random_state = np.random.RandomState(seed).get_state()
    sampler.run_mcmc(problem.exact_draws(walkers, 1, seed)[0], steps)
    return sampler.get_chain()


def importance_sample(problem, seed, width, count=4000):
    """Points from a Student-t that is so many times as wide as the posterior, and their weights."""
    pilot = problem.exact_draws(2000, 1, 0)[0]
    proposal = stats.multivariate_t(pilot.mean(axis=0), width**2 * np.cov(pilot.T), df=5)
    points = proposal.rvs(count, random_state=seed)
    return points, softmax(problem.log_density(points) - proposal.logpdf(points))


def resampled(problem, seed, width):
    points, weights = importance_sample(problem, seed, width)
    return np.random.default_rng(seed).choice(points, (4, 1000), p=weights)


def shifted(points, rng, sds=0.1):
    """These three take and give unconstrained points of shape (chain, draw, parameter)."""
    moved = rng.choice([-sds, sds]) * (np.arange(points.shape[-1]) == rng.integers(points.shape[-1]))
    return points + moved * points.std(axis=(0, 1))


def stretched(points, rng, by=0.1):
    centre = points.mean(axis=(0, 1))
    return centre + (1 + rng.choice([-by, by])) * (points - centre)


def mean_field(points, rng):
    """Independent Gaussians, each with the sd that it has given the others, as ADVI finds for a Gaussian posterior."""
    sds = np.linalg.inv(np.cov(np.concatenate(points).T)).diagonal() ** -0.5
    return rng.normal(points.mean(axis=(0, 1)), sds, points.shape)
