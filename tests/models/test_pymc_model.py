"""What the plain PyMC model holds. tests/twin/test_plain.py samples it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, Laplace, LogNormal
from bayestwin.models import MCMCRegressor, TableRegressor, pymc_model
from bayestwin.models.checks.plain_model import evaluator
from support import homes, regression, scale_log_density, scale_priors

X, Y = regression(30, 3)
POINTS = {
    "weights": np.array([[3.0, -20.0, 7.0], [1.0, 2.0, 30.0]]),
    "intercept": np.array([500.0, 700.0]),
    "noise_sd_log__": np.log([250.0, 400.0]),
    "prior_scale_log__": np.log([0.3, 2.0]),
}
WEIGHTS, NOISE, SCALE = POINTS["weights"], np.exp(POINTS["noise_sd_log__"]), np.exp(POINTS["prior_scale_log__"])
LIKELIHOOD = stats.norm(POINTS["intercept"] + X @ WEIGHTS.T, NOISE).logpdf(Y[:, None]).sum(axis=0)


def log_density(model):
    return evaluator(model, [model.logp(jacobian=False)])(POINTS)[0]


@pytest.mark.parametrize(("prior", "family"), [("gaussian", stats.norm), ("laplace", stats.laplace)])
def test_the_default_model_is_the_documented_one(prior, family):
    model = pymc_model(MCMCRegressor(prior), X, Y)
    weights = family(0, np.outer(SCALE * NOISE, 1 / X.std(axis=0))).logpdf(WEIGHTS).sum(axis=1)
    hyperpriors = stats.lognorm(2, scale=3**-0.5).logpdf(SCALE) - np.log(NOISE)
    assert_allclose(log_density(model), LIKELIHOOD + weights + hyperpriors, rtol=1e-12)
    assert {variable.name for variable in model.free_RVs} == {"weights", "intercept", "noise_sd", "prior_scale"}
    assert [variable.name for variable in model.observed_RVs] == ["y"]
    assert not model.potentials
    assert tuple(model.named_vars_to_dims["X"]) == ("row", "feature")
    assert tuple(model.named_vars_to_dims["y"]) == ("row",)


@pytest.mark.parametrize("noise", scale_priors(300.0), ids=repr)
def test_each_scale_prior_is_scipys(noise):
    model = pymc_model(AnalyticRegressor(Laplace([1, 2, 3], 9.0), noise=noise), X, Y)
    weights = stats.laplace([1, 2, 3], 9.0).logpdf(WEIGHTS).sum(axis=1)
    assert_allclose(log_density(model), LIKELIHOOD + weights + scale_log_density(noise, NOISE), rtol=1e-8)


def test_a_scale_set_by_the_evidence_is_a_constant():
    estimator = AnalyticRegressor(Gaussian(scale="evidence", relative_to_noise=False), noise=LogNormal(300, 1))
    model = pymc_model(estimator, sparse.csr_array(X), Y)
    scale = estimator.fit(X, Y).map_scales_["prior_scale"]
    weights = stats.norm(0, scale / X.std(axis=0)).logpdf(WEIGHTS).sum(axis=1)
    assert_allclose(log_density(model), LIKELIHOOD + weights + stats.lognorm(1, scale=300).logpdf(NOISE), rtol=1e-8)


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    ("estimator", "rows", "features"),
    [
        (MCMCRegressor(draws=500), (pd.DataFrame(X, columns=list("abc")), Y), ("a", "b", "c")),
        (TableRegressor(formula="log(price) ~ area + town"), (homes(),), ("area", "town[T.Birch]", "town[T.Cedar]")),
    ],
)
def test_the_estimator_is_left_unchanged(estimator, rows, features, fitted):
    if fitted:
        estimator.fit(*rows)
    before = dict(vars(estimator))
    model = pymc_model(estimator, *rows)
    assert vars(estimator).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(estimator).items())
    assert model.coords["feature"] == features
    assert model["X"].get_value().shape == (len(rows[0]), 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("laplace", X, Y), "one of bayestwin's estimators"),
        ((AnalyticRegressor(), X), "requires y"),
        ((AnalyticRegressor(unpenalized=["age"]), X, Y), "unpenalized names 'age'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pymc_model(*arguments)
