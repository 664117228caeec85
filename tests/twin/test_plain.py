"""The plain PyMC model under PyMC's own sampler, against the analytic twin."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfNormal, Laplace
from bayestwin.models import check_draws, compat, pymc_model
from support import regression

X, Y = regression()
NEW = 3 * X[:7]


def sample():
    # A smaller step than the default keeps NUTS from diverging at the Laplace prior's kink, and at a small scale.
    return pm.sample(
        draws=1500, chains=4, cores=1, nuts_sampler="nutpie", target_accept=0.99, random_seed=0, progressbar=False
    )


@pytest.mark.parametrize("family", [Gaussian, Laplace])
@pytest.mark.parametrize("scales", ["fixed", "learned"])
def test_its_draws_and_its_predictions_for_other_rows_match_the_twin(family, scales):
    twin = AnalyticRegressor(family(5.0, 15.0), noise=300.0) if scales == "fixed" else AnalyticRegressor(family())
    with pymc_model(twin, X, Y):
        draws = sample()
        pm.set_data({"X": NEW}, coords={"row": range(len(NEW))})
        predicted = compat.to_tree(
            pm.sample_posterior_predictive(draws, predictions=True, random_seed=1, progressbar=False)
        )
    report = check_draws(draws, twin.fit(X, Y), predictive=predicted["predictions"]["y"], X=NEW)
    assert report.verdict == "pass", report.reasons


def test_a_user_can_add_a_variable_and_score_weighted_rows():
    counts = np.resize([1.0, 2.5, 0.0], len(Y))
    twin = AnalyticRegressor(Gaussian(scale=20.0), noise=HalfNormal(500), unpenalized=[1], weight_kind="counts")
    twin.fit(X, Y, counts)
    with pymc_model(twin, X, Y, counts) as model:
        pm.Deterministic("difference", model["weights"][0] - model["weights"][1])
        draws = sample()
        pm.compute_log_likelihood(draws, progressbar=False)
        pm.set_data({"X": NEW}, coords={"row": range(len(NEW))})
        predicted = compat.to_tree(
            pm.sample_posterior_predictive(draws, predictions=True, random_seed=1, progressbar=False)
        )
    report = check_draws(draws, twin, predictive=predicted["predictions"]["y"], X=NEW)
    assert report.verdict == "pass", report.reasons

    tree = compat.to_tree(draws)
    first = tree["posterior"].to_dataset().isel(chain=0, draw=0)
    assert_allclose(first["difference"], first["weights"][0] - first["weights"][1])
    line = first["intercept"].item() + X @ first["weights"].values
    assert_allclose(tree["log_likelihood"]["y"][0, 0], counts * stats.norm(line, first["noise_sd"]).logpdf(Y))
