"""NUTS on the summarised and the textbook model. Each structure compiles once, so there are few of them."""

import pickle

import numpy as np
import pytest

from bayestwin.analytic import Gaussian, HalfCauchy, Laplace
from bayestwin.models import MCMCRegressor, plots
from bayestwin.models.samplers import nuts
from benchmarks.problems import bmi_powers, diabetes
from support import regression


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_one_compiled_model_serves_all_data_of_its_width(prior, monkeypatch):
    for k, (X, y) in enumerate(
        [diabetes(), bmi_powers(), regression(50, 10, units=1e-6), regression(200, 10, units=1e6)]
    ):
        model = MCMCRegressor(prior, sampler="nuts", random_state=k).fit(X, y)
        report = model.check(X, y)
        assert report.verdict == "pass", report
        assert report.diagnostics.divergences == 0
        assert report.diagnostics.table["ess_bulk"].min() > 1000
        monkeypatch.setattr(nuts.nutpie, "compile_pymc_model", None)
    assert plots.plot_energy(model).axes[-1].get_xlabel().startswith("energy")


def test_fixed_scales_on_wide_data_without_an_intercept():
    X, y = regression(8, 12, units=1e4)
    model = MCMCRegressor(
        Laplace(50.0, 300.0), noise=1e4, fit_intercept=False, unpenalized=[2], sampler="nuts", random_state=0
    )
    # Weights that the prior dominates mix slowly across its kink: at 1,000 draws, one run in 30 has R-hat over 1.01.
    report = model.set_params(draws=4000).fit(X, y).check(X, y)
    assert report.verdict == "pass", report


@pytest.mark.parametrize(("prior", "counts"), [("laplace", None), (Gaussian(scale=20.0), np.resize([1, 2, 0], 40))])
def test_the_textbook_model_under_pm_sample(prior, counts):
    X, y = regression()
    model = MCMCRegressor(prior, noise=HalfCauchy(200), sampler="textbook", random_state=0).fit(X, y, counts)
    report = model.check(X, y, counts)
    assert report.verdict == "pass", report
    assert model.model_["X"].get_value().shape == X.shape
    assert X[7].tobytes() not in pickle.dumps(model)
