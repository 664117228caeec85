"""Each piece of the Gibbs kernels against SciPy or dense algebra. Outside a kernel, a piece runs as plain Python."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, stats

from bayestwin.analytic import HalfNormal, Jeffreys, Laplace
from bayestwin.analytic.interface import PRIORS, SCALE_PRIORS, FlooredJeffreys, Sampler
from bayestwin.models import MCMCRegressor
from bayestwin.models.samplers.gibbs import collinear, gaussian, hyperpriors, laplace, slicing, weights
from bayestwin.models.samplers.gibbs.directions import Directions
from bayestwin.models.samplers.gibbs.scales import LogScales, log_hyperprior
from support import regression, scale_log_density, scale_priors

LEVEL = 1e-4
NOISE, RATIO = 0.7, 1.8
SCALES = LogScales(np.log(NOISE), np.log(RATIO))


def directions(width, rank, rng):
    basis = np.linalg.qr(rng.standard_normal((width, rank)))[0]
    return Directions(basis, rng.standard_normal(rank), rng.uniform(0.1, 2, rank))


@pytest.mark.parametrize("prior", [*scale_priors(300.0), Jeffreys(), FlooredJeffreys(300.0)], ids=repr)
def test_hyperpriors_are_scipys_up_to_a_constant(prior):
    s = np.geomspace(10, 1e4, 25)
    if isinstance(prior, FlooredJeffreys):
        expected = -((prior.floor / s) ** 2) / 2
    else:
        expected = scale_log_density(prior, s) + np.log(s)
    found = [log_hyperprior(hyperpriors.form(prior), x) for x in np.log(s)]
    assert np.ptp(found - expected) < 1e-10


def test_every_scale_prior_of_ours_has_a_form():
    ours = {name for name, kind in SCALE_PRIORS.kinds.items() if kind.__module__.startswith("bayestwin.")}
    assert ours == set(hyperpriors.FORMS)


@pytest.mark.parametrize("rank", range(1, 8))
def test_marginals_are_the_dense_ones(rank):
    rng = np.random.default_rng(rank)
    seen = V, b, D = directions(9, rank, rng)
    variances = rng.exponential(2, 9)
    found = [
        (gaussian.marginalise(SCALES.ratio, seen), np.ones(9)),
        (weights.marginalise(SCALES.ratio, (seen, weights.gram_matrix(seen, variances))), variances),
    ]
    for marginal, local in found:
        K = np.diag(D) + RATIO**2 * V.T @ np.diag(local) @ V
        assert_allclose([marginal.squares, marginal.log_det], [b @ np.linalg.solve(K, b), np.linalg.slogdet(K)[1]])


def test_weights_have_the_conjugate_posterior():
    rng = np.random.default_rng(0)
    seen = V, b, D = directions(3, 2, rng)
    variances = np.array([0.2, 1.0, 5.0])
    precision = np.diag(1 / ((NOISE * RATIO) ** 2 * variances)) + V @ np.diag(1 / (NOISE**2 * D)) @ V.T
    mean = np.linalg.solve(precision, V @ (b / (NOISE**2 * D)))

    lower = weights.marginalise(SCALES.ratio, (seen, weights.gram_matrix(seen, variances))).lower
    u = np.array([weights.draw(seen, variances, SCALES, lower, rng) for _ in range(3000)])
    z = (u - mean) @ linalg.cholesky(precision, lower=True)
    assert stats.kstest(z.ravel(), "norm").pvalue > LEVEL
    assert stats.kstest((z**2).sum(axis=1), stats.chi2(3).cdf).pvalue > LEVEL


@pytest.mark.parametrize("distance", [0.0, 0.05, 1.0, 30.0])
def test_local_variances_are_inverse_gaussian(distance):
    u = np.full(5000, -distance * NOISE * RATIO)
    variances = laplace.draw_local_variances(u, SCALES, np.random.default_rng(0))
    inverse = stats.invgauss(1 / distance) if distance else stats.levy()
    assert stats.kstest(1 / variances, inverse.cdf).pvalue > LEVEL


def test_a_slice_move_keeps_its_distribution():
    rng = np.random.default_rng(0)
    starts = rng.gumbel(scale=3, size=3000)
    moved = [slicing.move(lambda x, scale: -x / scale - np.exp(-x / scale), 3, start, rng) for start in starts]
    assert stats.kstest(moved, stats.gumbel_r(scale=3).cdf).pvalue > LEVEL
    assert abs(np.corrcoef(starts, moved)[0, 1]) < 0.5


def test_a_slide_keeps_the_laplace_posterior():
    rng = np.random.default_rng(0)
    seen = Directions(np.eye(1), estimate=np.array([2.0]), error_variance=np.array([3.0]))
    grid = np.linspace(-10, 12, 20_001)
    density = stats.laplace(scale=NOISE * RATIO).pdf(grid) * stats.norm(2.0, NOISE * np.sqrt(3.0)).pdf(grid)
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    cdf /= cdf[-1]

    starts = np.interp(rng.random(3000), cdf, grid)
    moved = starts[:, None].copy()
    twice = np.array([[1.0], [-0.5]])
    for u in moved:
        collinear.slide(seen, collinear.Ridges(twice, twice), SCALES, u, rng)
    assert stats.kstest(np.interp(moved[:, 0], grid, cdf), "uniform").pvalue > LEVEL
    assert abs(np.corrcoef(starts, moved[:, 0])[0, 1]) < 0.5


def test_each_ridge_involves_one_group_of_duplicates():
    basis = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, np.sqrt(2)]]).T / np.sqrt(2)
    found = collinear.find(Directions(basis, np.zeros(3), np.ones(3)), signal_to_noise=np.full(3, 10.0))
    assert sorted(np.abs(found.rows).round(12).tolist()) == [[0, 0, 1, 1, 0], [1, 1, 0, 0, 0]]
    assert_allclose(found.seen, 0, atol=1e-12)


@pytest.fixture
def strangers(monkeypatch):
    """Arguments from families that Gibbs does not know, though each derives from one that it does."""
    for registry in (PRIORS, SCALE_PRIORS):
        monkeypatch.setattr(registry, "kinds", dict(registry.kinds))

    @dataclass(frozen=True)
    class Spiky(Laplace):
        name = "spiky"

    class Odd(HalfNormal):
        pass

    return {"prior": {"prior": Spiky()}, "noise": {"noise": Odd(1.0)}, "scale": {"prior": Laplace(scale=Odd(1.0))}}


@pytest.mark.parametrize("what", ["prior", "noise", "scale"])
def test_an_unknown_family_never_gets_the_kernel_of_a_known_one(strangers, what):
    assert MCMCRegressor(**strangers[what]).partial_fit(*regression()).state_.plan.sampler is not Sampler.KERNEL
