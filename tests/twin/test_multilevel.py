"""Sampling and checking models with group effects, smooths and precision weights."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfNormal, Laplace
from bayestwin.analytic.interface import Grouping, Terms
from bayestwin.models import MCMCRegressor, TableRegressor, calibrate, check_draws, load, pymc_model, save
from benchmarks import group_faults
from benchmarks.group_faults import sampled, simulated
from support import regression

TABLE = simulated(0)


@pytest.fixture(scope="module")
def slopes():
    return sampled("y ~ x + (1 + x | g)", 0, weight_kind="precision").fit(TABLE, sample_weight="w")


def test_the_draws_pass_with_the_rows_and_after_saving_without_them(slopes, tmp_path):
    report = slopes.check(TABLE)
    assert report.verdict == "pass", report
    assert not report.skipped
    save(slopes, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert_array_equal(loaded.predict_interval(TABLE[:5]), slopes.predict_interval(TABLE[:5]))
    assert loaded.check().verdict == "pass"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + s(t) + (1 | g)", {}),
        ("y ~ x * t + (1 | g) + (1 | h)", {"prior": "laplace"}),
        ("y ~ x + s(t) + (1 + x + t | g)", {"prior": Laplace(scale=5.0), "noise": 40.0}),
        ("y ~ 1 + (1 | g)", {"group_scale": 30.0, "noise": 40.0}),
        ("y ~ x + (1 | g)", {"group_scale": "evidence", "prior": "gaussian"}),
    ],
)
def test_other_models_pass(formula, options):
    report = sampled(formula, 0, **options).fit(TABLE).check(TABLE)
    assert report.verdict == "pass", report


def test_a_model_that_can_have_two_modes_and_has_no_twin_is_inconclusive():
    report = sampled("y ~ x + (1 | g)", 0, prior=Laplace(scale=5.0), noise=HalfNormal(50.0)).fit(TABLE).check(TABLE)
    assert report.verdict == "inconclusive"
    assert report.table["passed"].all()
    assert "two modes" in report.reasons[0]


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_precision_weights_alone_pass(prior):
    X, y = regression()
    weights = np.random.default_rng(0).lognormal(5.0, 1.0, len(y))
    model = MCMCRegressor(prior, weight_kind="precision", random_state=0).fit(X, y, weights)
    assert model.check(X, y, weights).verdict == model.check().verdict == "pass"


def test_the_plain_model_under_pm_sample_matches_the_twin():
    twin = TableRegressor(AnalyticRegressor("flat", weight_kind="precision"), "y ~ x + (1 + x | g)")
    table = simulated(1, rows=45).eval("y = y / 50")
    with pymc_model(twin, table, sample_weight="w"):
        options = {"chains": 4, "cores": 1, "random_seed": 0, "progressbar": False}
        draws = pm.sample(2000, nuts_sampler="nutpie", target_accept=0.97, **options)
    report = check_draws(draws, twin.fit(table, sample_weight="w"))
    assert report.verdict == "pass", report


@pytest.mark.parametrize("name", group_faults.IN_THE_DRAWS)
def test_wrong_draws_fail(name):
    assert group_faults.IN_THE_DRAWS[name](0).verdict == "fail"


@pytest.mark.parametrize("name", group_faults.BUGS)
def test_bugs_in_shared_code_fail(name):
    assert group_faults.checked(group_faults.BUGS[name], 0).verdict == "fail"


def test_arviz_gets_levels_as_coordinates_and_each_rows_own_likelihood(slopes):
    tree = slopes.to_arviz(TABLE)
    draw = tree["posterior"].to_dataset().isel(chain=1, draw=5)
    effects = draw["effects|g"].sel({"level|g": TABLE["g"].astype(str).to_numpy(), "term|g": ["intercept", "x"]}).values
    line = draw["intercept"].item() + effects[:, 0] + (draw["weights"].item() + effects[:, 1]) * TABLE["x"]
    sd = draw["noise_sd"].item() / np.sqrt(TABLE["w"])
    assert_allclose(tree["log_likelihood"]["y"][1, 5], stats.norm(line, sd).logpdf(TABLE["y"]))

    standard = (tree["posterior_predictive"]["y"][1, 5] - line) / sd
    assert stats.kstest(standard, "norm").pvalue > 1e-3
    assert stats.kstest(tree["prior"]["centred|cor(intercept,x|g)"][0], stats.beta(2, 2, -1, 2).cdf).pvalue > 1e-3


def test_the_sampler_is_calibrated():
    level = np.arange(12) % 4
    X = np.column_stack([np.linspace(-30, 30, 12), level, np.ones(12)])
    terms = Terms(groupings=(Grouping("g", (("intercept",),), tuple("abcd")),))
    model = MCMCRegressor(Gaussian(scale=20.0), noise=HalfNormal(300), draws=50, tune=20).set_terms(terms)
    assert calibrate(model, X, simulations=100, random_state=0).verdict == "pass"
