"""Uniform and Gamma priors on a scale, against Gauss and Legendre's rule on the scale itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayestwin.analytic import AnalyticRegressor, Gamma, Gaussian, Horseshoe, Uniform
from bayestwin.models import MCMCRegressor, TableRegressor, check_draws, load, save
from bayestwin.models.samplers.gibbs import hyperpriors
from bayestwin.models.samplers.gibbs.scales import log_hyperprior
from bayestwin.scripts.commands import flags
from support import homes, regression, scale_log_density

X, y = regression(25, 3)
NODES, SHARES = special.roots_legendre(150)


def rule(low, high):
    return low + (high - low) * (NODES + 1) / 2, np.log((high - low) * SHARES / 2)


def log_masses(X, y, noise_prior, noise_range, scale_prior, scale_range):
    """Over σ, and the absolute scale of a Gaussian prior. The flat intercept leaves n − 1 directions, and 1/√n."""
    (noise, of_noise), (scale, of_scale) = rule(*noise_range), rule(*scale_range)
    left, singular, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    signal = left.T @ y
    residual = np.sum((y - y.mean() - left @ signal) ** 2)
    seen = stats.norm.logpdf(signal, 0, np.hypot(noise[:, None, None], scale[:, None] * singular)).sum(axis=2)
    rest = -(len(y) - 1 - len(signal)) * np.log(2 * np.pi * noise**2) / 2 - residual / noise**2 / 2 - np.log(len(y)) / 2
    of_noise = of_noise + rest + scale_log_density(noise_prior, noise)
    return noise, scale, seen + of_noise[:, None] + of_scale + scale_log_density(scale_prior, scale)


@pytest.mark.parametrize(
    ("rows", "noise_prior", "noise_range", "scale_prior", "scale_range"),
    [
        (25, Uniform(100, 200), (100, 200), Uniform(0, 5), (0, 5)),
        (25, Uniform(600, 1e6), (600, 4000), Uniform(200, 300), (200, 300)),
        (20_000, Uniform(0, 150), (149.9, 150), Uniform(0, 100), (0, 100)),
        (25, Gamma(3, 0.01), (50, 2500), Gamma(2, 0.1), (0, 400)),
    ],
    ids=["upper bounds", "lower bounds", "pressed hard", "gamma"],
)
def test_the_twin_is_as_accurate_as_it_says(rows, noise_prior, noise_range, scale_prior, scale_range):
    X, y = regression(rows, 3)
    prior = Gaussian(scale=scale_prior, relative_to_noise=False)
    model = AnalyticRegressor(prior, noise=noise_prior, standardize=False).fit(X, y)
    accuracy, table = model.accuracy_, model.summary()
    assert accuracy.error < 1e-6
    assert accuracy.quantile_error < 1e-4

    *values, log_mass = log_masses(X, y, noise_prior, noise_range, scale_prior, scale_range)
    log_total, mass = special.logsumexp(log_mass), special.softmax(log_mass)
    assert abs(model.log_evidence_ - log_total) < accuracy.log_evidence_error + 1e-13 * abs(log_total)
    for k, name in enumerate(["noise_sd", "prior_scale"]):
        own = mass.sum(axis=1 - k)
        mean = own @ values[k]
        sd = np.sqrt(own @ (values[k] - mean) ** 2)
        assert_allclose(table.loc[name, ["mean", "sd"]], [mean, sd], rtol=0, atol=accuracy.error * sd)
        for column, level in (("lower", 0.025), ("upper", 0.975)):
            below = []
            for end in table.loc[name, column] + accuracy.quantile_error * sd * np.array([-1, 1]):
                ranges = [(low, end if j == k else high) for j, (low, high) in enumerate([noise_range, scale_range])]
                part = log_masses(X, y, noise_prior, ranges[0], scale_prior, ranges[1])[2]
                below.append(np.exp(part - log_total).sum())
            assert below[0] < level < below[1]


@pytest.fixture(scope="module")
def pressed():
    prior = Gaussian(scale=Gamma(2, 3))
    return MCMCRegressor(prior, noise=Uniform(100, 200), draws=500, random_state=0).fit(X, y)


def test_a_marginal_ends_at_the_bounds(pressed):
    noise = pressed.twin_.posterior_.marginal("noise_sd")
    assert list(noise.ppf([0, 1])) == [100, 200]
    assert noise.ppf(1 - 1e-9) <= 200
    assert (noise.cdf(200), noise.pdf(200.001)) == (1, 0)
    assert_allclose(noise.pdf(199.9999), noise.sf(199.99) / 0.01, rtol=0.01)


def test_the_check_passes_draws_at_a_bound_and_fails_those_of_another(pressed):
    assert pressed.check(X, y).verdict == "pass"
    for upper in (199, 204):
        other = AnalyticRegressor(pressed.prior, noise=Uniform(100, upper)).fit(X, y)
        assert check_draws(pressed.idata_, other).verdict == "fail"


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_bounds_on_a_group_sd_a_sparse_scale_and_the_noise_together():
    estimator = MCMCRegressor(Horseshoe(Uniform(0, 0.2)), noise=Uniform(1, 8), draws=80, tune=30, random_state=0)
    model = TableRegressor(estimator, "price ~ area + age + (1 | town)", group_scale=Uniform(0, 5)).fit(homes(30))
    assert model.check(homes(30)).verdict != "fail"
    assert (model.summary().loc[["prior_scale", "noise_sd", "sd(intercept|town)"], "upper"] < [0.2, 8, 5]).all()


@pytest.mark.parametrize("prior", [Gamma(3, 0.5), Uniform(2, 9)], ids=repr)
def test_the_kernels_form_and_the_draws_are_scipys(prior):
    s = np.geomspace(1, 20, 12)
    found = np.array([log_hyperprior(hyperpriors.form(prior), x) for x in np.log(s)])
    expected = scale_log_density(prior, s) + np.log(s)
    assert_allclose(found - found.max(), expected - expected.max(), atol=1e-12)
    cdf = stats.gamma(3, scale=2).cdf if isinstance(prior, Gamma) else stats.uniform(2, 7).cdf
    assert stats.kstest(prior.rvs(2000, np.random.default_rng(0)), cdf).pvalue > 1e-4


def test_they_are_saved_and_parsed(pressed, tmp_path):
    save(pressed, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert (loaded.noise, loaded.prior.scale) == (Uniform(100, 200), Gamma(2, 3))
    assert flags.group_scale("g=Uniform(0, 5),s(x)=gamma(2, 3)") == {"g": Uniform(0, 5), "s(x)": Gamma(2, 3)}


def test_refusals():
    for bounds in [(-1, 1), (2, 1), (1, 1), (0, np.inf), ("0", 1)]:
        with pytest.raises(ValueError, match="bound of Uniform"):
            Uniform(*bounds)
    with pytest.raises(ValueError, match="alpha of Gamma"):
        Gamma(0, 1)
    with pytest.raises(ValueError, match="not on a precision"):
        TableRegressor(formula="price ~ (1 | town)", group_scale=Gamma(0.001, 0.001)).fit(homes(30))
