"""NUTS on the plain model. Each fit compiles, so there are few of them."""

import pickle

import numpy as np
import pytest

from bayestwin.analytic import Gaussian, HalfCauchy, Laplace
from bayestwin.models import MCMCRegressor, plots
from benchmarks.problems import bmi_powers
from support import regression


@pytest.mark.parametrize(("prior", "data"), [("laplace", bmi_powers()), ("auto", regression(2000, 10, units=1e6))])
def test_it_samples_the_plain_model_on_a_few_rows_with_the_same_summary(prior, data):
    X, y = data
    model = MCMCRegressor(prior, sampler="nuts", random_state=0).fit(X, y)
    report = model.check(X, y)
    assert report.verdict == "pass", report
    assert report.diagnostics.table["ess_bulk"][model.prior_.names].min() > 1000  # Collinear columns do not slow it.
    assert len(model.model_["X"].get_value()) < 3 * X.shape[1]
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
