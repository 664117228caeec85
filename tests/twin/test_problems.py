"""The test problems: their three statements agree, and our own samplers solve the regressions among them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import Gaussian, HalfCauchy, InverseGamma, Laplace
from bayestwin.models import MCMCRegressor, TableRegressor
from bayestwin.models.testing import PROBLEMS, assert_draws
from benchmarks import other_samplers

NAMES = pytest.mark.parametrize("name", PROBLEMS)


@NAMES
def test_the_numpy_functions_are_the_pymc_models(name):
    problem = PROBLEMS[name]
    points = problem.exact_draws(10, 1, random_state=0)[0]
    target = problem.twin.target
    assert np.ptp(problem.log_density(points) - target.log_density(points)) < 1e-9
    assert_allclose(problem.gradient(points), target.gradient(points), rtol=1e-8, atol=1e-10)
    assert_allclose(problem.log_density(points[3]), problem.log_density(points)[3])
    assert_allclose(problem.gradient(points[3]), problem.gradient(points)[3])


@NAMES
def test_the_twins_quantiles_are_those_of_exact_draws(name):
    problem, count = PROBLEMS[name], 20_000
    twin = problem.twin
    assert twin.accuracy.error < 0.025
    levels = np.array([[0.025], [0.5], [0.975]])
    for variable, draws in problem.variables(problem.exact_draws(count, 1, random_state=0)).items():
        quantiles = twin.marginal(variable).ppf(levels)
        shares = (draws.reshape(count, 1, -1) <= quantiles).mean(axis=0)
        assert (np.abs(shares - levels) < 5 * np.sqrt(levels * (1 - levels) / count)).all()


@NAMES
def test_exact_draws_pass_and_shifted_ones_fail(name):
    points = PROBLEMS[name].exact_draws(random_state=0)
    assert assert_draws(points, name).verdict == "pass"
    points[..., 0] += 0.2 * points[..., 0].std()
    with pytest.raises(AssertionError, match=r"(?s)Check: fail.*(posterior sd too high|tail|spread)"):
        assert_draws(points, name)


@pytest.mark.parametrize("name", ["eight_schools", "funnel", "two_modes", "hard_wall", "wide_ridge"])
def test_the_twins_own_draws_are_independent_and_pass(name):
    report = assert_draws(PROBLEMS[name].twin.sample(random_state=0), name)
    assert report.diagnostics.table["ess_bulk"].min() > 2800
    assert "density" in report.parts


def test_one_mode_alone_fails_though_every_identity_holds():
    points = PROBLEMS["two_modes"].exact_draws(8000, 1, random_state=0)[0]
    with pytest.raises(AssertionError, match=r"(?s)Check: fail.*score identities +\d+ agree"):
        assert_draws(points[points.sum(axis=1) > 0][:4000].reshape(4, 1000, 2), "two_modes")


def test_a_missing_jacobian_fails():
    rates = np.random.default_rng(0).gamma([0.1, 1, 5], 1 / 2, (4, 1000, 3))
    with pytest.raises(AssertionError, match=r"'rate\[0\]' is .* too low"):
        assert_draws({"rate": rates}, "skewed_rates")


@pytest.mark.parametrize("name", ["collinear_lasso", "wide_ridge", "conjugate"])
def test_mean_field_draws_fail(name):
    points = other_samplers.mean_field(PROBLEMS[name].exact_draws(random_state=0), np.random.default_rng(0))
    with pytest.raises(AssertionError, match="Check: fail"):
        assert_draws(points, name)


def test_too_few_draws_do_not_pass():
    with pytest.raises(AssertionError, match="Check: inconclusive"):
        assert_draws(PROBLEMS["banana"].exact_draws(50, random_state=0), "banana")


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"no problem 'funel'\. Choose from 'conjugate'"):
        assert_draws(np.zeros((4, 100, 10)), "funel")
    with pytest.raises(ValueError, match=r"must be \(chain, draw, 10\)"):
        assert_draws(np.zeros((100, 10)), "funnel")


@pytest.mark.parametrize(
    ("name", "prior", "noise"),
    [
        ("conjugate", Gaussian(scale=1.0, relative_to_noise=True), InverseGamma(3, 2)),
        ("wide_ridge", Gaussian(scale=1.0), 1.0),
        ("collinear_lasso", Laplace(scale=1.0), 1.0),
    ],
)
def test_our_compiled_samplers(name, prior, noise):
    problem = PROBLEMS[name]
    model = MCMCRegressor(prior, noise=noise, fit_intercept=False, random_state=0).fit(problem.X, problem.y)
    draws = {key: values.values for key, values in model.idata_["posterior"].data_vars.items()}
    if "noise_sd" in draws:
        draws["variance"] = draws["noise_sd"] ** 2
    assert assert_draws(draws, problem)


def test_our_general_sweep_on_eight_schools():
    problem = PROBLEMS["eight_schools"]
    estimator = MCMCRegressor(noise=1.0, intercept_prior=Gaussian(0, 5), weight_kind="precision", random_state=0)
    table = pd.DataFrame({"y": problem.y, "school": list("abcdefgh")})
    model = TableRegressor(estimator, "y ~ (1 | school)", group_scale=HalfCauchy(5))
    posterior = model.fit(table, sample_weight=problem.errors**-2).idata_["posterior"]
    mu, tau = posterior["intercept"].values, posterior["sd(intercept|school)"].values
    assert assert_draws(
        {"mu": mu, "tau": tau, "theta": mu[..., None] + posterior["effects|school"].values[..., 0]}, problem
    )
