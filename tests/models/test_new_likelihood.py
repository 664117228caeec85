"""A likelihood that is defined here, outside the package: logistic noise."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, Likelihood
from bayestwin.analytic.interface import LIKELIHOODS
from bayestwin.models import MCMCRegressor, TableRegressor, load, pymc_likelihood, save
from support import normalised, run

RNG = np.random.default_rng(0)
X = RNG.normal(3.0, 2.0, (30, 2))
Y = 4 + X @ [1.0, -0.5] + RNG.logistic(0, 0.7, 30)


@pytest.fixture(scope="module")
def logistic():
    @dataclass(frozen=True)
    class Logistic(Likelihood):
        name = "logistic"

        def log_density(self, z, scales):
            return -2 * np.logaddexp(z / 2, -z / 2)

        def cdf(self, z, scales):
            return special.expit(z)

        def standard_draws(self, shape, scales, rng):
            return rng.logistic(size=shape)

    @pymc_likelihood("logistic")
    def logistic(likelihood, name, line, noise_sd, **options):
        return pm.Logistic(name, mu=line, s=noise_sd, **options)

    yield Logistic
    del LIKELIHOODS.kinds["logistic"]


@pytest.fixture(scope="module")
def model(logistic):
    return MCMCRegressor(likelihood="logistic", random_state=0).fit(X, Y)


def test_its_twin_and_its_predictions_are_those_of_brute_force(logistic):
    x = X[:, :1] - 3.0
    twin = AnalyticRegressor(Gaussian(scale=0.5), likelihood=logistic(), fit_intercept=False).fit(x, Y - Y.mean())
    weight, noise_sd = (axis.ravel() for axis in np.meshgrid(np.linspace(-1, 3, 201), np.geomspace(0.2, 4, 201)))
    log_likelihood = stats.logistic(weight * x, noise_sd).logpdf((Y - Y.mean())[:, None]).sum(axis=0)
    mass = normalised(log_likelihood + stats.norm(0, 0.5).logpdf(weight))

    table = twin.summary()
    assert (np.abs(table["mean"] - [mass @ weight, mass @ noise_sd]) < twin.accuracy_.error * table["sd"]).all()
    assert twin.accuracy_.error < 0.02
    new = stats.logistic(5 * weight, noise_sd)
    assert_allclose([mass @ new.cdf(limit) for limit in twin.predict_interval([[5.0]])[0]], [0.025, 0.975], atol=1e-3)
    variance = mass @ (new.var() + (new.mean() - mass @ new.mean()) ** 2)
    assert_allclose(twin.predict([[5.0]], return_std=True)[1], np.sqrt(variance), rtol=0.005)


def test_its_draws_are_checked_against_its_twin(model):
    report = model.check(X, Y)
    assert report.verdict == "pass", report
    assert "importance sampling" in report.reference


@pytest.mark.parametrize(
    ("method", "wrong"),
    [("log_density", stats.t(7, scale=1.5).logpdf), ("cdf", stats.norm(scale=1.7).cdf)],
)
def test_a_method_that_differs_from_its_pymc_form_fails(model, logistic, method, wrong, monkeypatch):
    monkeypatch.setattr(logistic, method, lambda self, z, scales: wrong(z))
    assert model.check(X, Y).verdict == "fail"


def test_an_ordinary_row_has_about_the_weight_one(model):
    assert 0.9 < np.median(model.row_weights()) < 1.1


def test_a_noise_with_a_kink_passes_without_its_map(monkeypatch):
    monkeypatch.setattr(LIKELIHOODS, "kinds", dict(LIKELIHOODS.kinds))

    class DoubleExponential(Likelihood):
        name = "double-exponential"

        def log_density(self, z, scales):
            return stats.laplace.logpdf(z)

        def cdf(self, z, scales):
            return stats.laplace.cdf(z)

        def standard_draws(self, shape, scales, rng):
            return rng.laplace(size=shape)

    pymc_likelihood("double-exponential")(lambda _, name, line, sd, **options: pm.Laplace(name, line, sd, **options))
    report = MCMCRegressor(likelihood="double-exponential", random_state=0).fit(X, Y).check(X, Y)
    assert report.verdict == "pass", report
    assert "kink" in report.skipped[0]


def test_it_is_saved_and_loaded(model, tmp_path):
    save(model, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.check().verdict == "pass"


def test_it_goes_with_groups_and_another_prior(logistic):
    table = pd.DataFrame({"x": X[:, 0], "g": np.arange(30) % 5, "y": Y + np.resize([-2, 0, 1, 3, -1], 30)})
    model = TableRegressor(MCMCRegressor("laplace", likelihood="logistic", random_state=0), "y ~ x + (1 | g)").fit(
        table
    )
    assert model.check(table).verdict != "fail"
    known, new = np.diff(model.predict_interval(table[:2].assign(g=[0, 9])))
    assert new > 1.2 * known


def test_the_command_knows_it_by_name(logistic, tmp_path):
    pd.DataFrame(X, columns=["a", "b"]).assign(y=Y).to_csv(tmp_path / "data.csv", index=False)
    flags = ["--target", "y", "--likelihood", "logistic", "--method", "analytic", "--out", tmp_path / "out", "--json"]
    assert json.loads(run("fit", tmp_path / "data.csv", *flags).stdout)["rows"] == 30
    assert "The noise has the logistic distribution" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
