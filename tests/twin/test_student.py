"""Sampling and checking models with Student-t noise."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayestwin.analytic import AnalyticRegressor, StudentT
from bayestwin.models import MCMCRegressor, check_draws, load, pymc_model, save
from benchmarks import group_faults, robust_faults
from benchmarks.problems import heavy_tailed

X, Y = heavy_tailed(60, 5)


def test_the_plain_model_under_pm_sample_matches_the_twin():
    twin = AnalyticRegressor(likelihood=StudentT(None)).fit(X, Y)
    with pymc_model(twin, X, Y):
        options = {"chains": 4, "cores": 1, "random_seed": 0, "progressbar": False}
        draws = pm.sample(1500, nuts_sampler="nutpie", target_accept=0.9, **options)
    report = check_draws(draws, twin)
    assert report.verdict == "pass", report


def test_a_saved_model_is_whole_and_goes_on_learning(tmp_path):
    counts = 1 + np.arange(len(Y)) % 2
    model = MCMCRegressor(likelihood=StudentT(None), random_state=0).fit(X[:40], 300 * Y[:40], counts[:40])
    save(model, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert_array_equal(loaded.predict_interval(X[:5]), model.predict_interval(X[:5]))
    assert_array_equal(loaded.row_weights(), model.row_weights())
    report = loaded.partial_fit(X[40:], 300 * Y[40:], counts[40:]).check(X, 300 * Y, counts)
    assert report.verdict == "pass", report
    assert not report.skipped


@pytest.mark.parametrize(("formula", "prior"), [("y ~ x + t", "laplace"), ("y ~ x + s(t) + (1 | g)", "gaussian")])
def test_models_without_a_twin_pass(formula, prior):
    table = group_faults.simulated(0, levels=8, rows=64)
    model = group_faults.sampled(formula, 0, prior, likelihood="student", weight_kind="precision")
    report = model.fit(table, sample_weight="w").check(table)
    assert report.verdict == "pass", report


@pytest.mark.parametrize("name", robust_faults.BUGS)
def test_planted_bugs_fail_without_a_twin(name):
    assert robust_faults.checked(name, "laplace", (X, Y), 0).verdict == "fail"


def two_lines():
    """Four fifths of the rows lie on y = x. The rest lie far to the right, where they hold least squares to them."""
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(0.0, 1.0, 160), rng.normal(8.0, 0.3, 40))
    return x[:, None], np.where(x < 6, x, -4.0) + rng.normal(0.0, 0.2, 200)


def test_both_twins_find_the_main_mode_far_from_least_squares():
    x, y = two_lines()
    model = MCMCRegressor("flat", likelihood=StudentT(1), random_state=0).fit(x, y)
    assert_allclose([model.coef_, model.twin_.coef_, model.map_coef_], 1.0, atol=0.1)
    assert AnalyticRegressor("flat").fit(x, y).coef_ < 0


def test_chains_that_miss_the_main_mode_do_not_pass_without_a_twin(monkeypatch):
    def least_squares_alone(rowwise, rng):
        return rowwise.counts[None]

    x, y = two_lines()
    with monkeypatch.context() as patch:
        patch.setattr("bayestwin.analytic.solvers.reweighted.search.starting_weights", least_squares_alone)
        model = MCMCRegressor("laplace", likelihood=StudentT(1), random_state=0).fit(x, y)
        assert model.coef_ < 0
    report = model.check(x, y)
    assert report.verdict != "pass"
    assert "search found a mode" in str(report)
