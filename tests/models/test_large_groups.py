"""Sampled group models with many scales, many levels, or many rows to predict."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic.posterior.distributions.frozen import Distribution
from bayestwin.models import MCMCRegressor, inference_data
from bayestwin.models.samplers import settings
from benchmarks.hard_problems import levels, maximal

LEVELS = np.array([[0.005], [0.025], [0.5], [0.975]])


def sampled(problem, **options):
    return problem.model(MCMCRegressor, random_state=0, **options).fit(*problem.rows)


@pytest.mark.parametrize(
    ("problem", "least_sketched"),
    [
        (levels(100), 0.9),
        (levels(40, 8, slopes=True), 0.3),
        (levels(4, 3), 0.0),
        (maximal()._replace(formula="y ~ a + (1 | subject) + (1 | item)"), 0.3),
    ],
    ids=["intercepts", "slopes", "twelve rows", "crossed"],
)
def test_a_long_tables_limits_are_the_plain_ones_at_known_levels_new_levels_and_far_rows(problem, least_sketched):
    model = sampled(problem)
    new = problem.table.sample(260, replace=True, random_state=0).reset_index(drop=True)
    new.iloc[:, 1] *= np.geomspace(0.1, 20, len(new))
    new.iloc[::5, -1] = -1
    predictive = model.estimator_.predictive(model.transform(new))
    errors = np.abs(predictive.ppf(LEVELS) - Distribution.ppf(predictive, LEVELS)) / predictive.std()
    assert errors.max() < 0.25 / np.sqrt(4000)
    is_sketched = errors.max(axis=0) > 1e-8
    assert least_sketched <= is_sketched.mean() <= (1.0 if least_sketched else 0.0)


def test_a_maximal_design_mixes_without_a_longer_run():
    diagnostics = sampled(maximal(), draws=1000).diagnostics_
    assert diagnostics.warnings == []


def test_many_effects_get_fewer_draws_unless_those_are_stated(monkeypatch):
    problem = levels(30)
    for cells, stated, expected in [(60_000, None, 500), (100, None, 300), (100, 700, 700)]:
        monkeypatch.setattr(settings, "_MOST_USUAL_CELLS", cells)
        model = problem.model(MCMCRegressor, draws=stated).partial_fit(*problem.rows)
        assert model.state_.settings.draws == expected


def test_large_draws_are_held_once_and_cannot_be_changed_from_outside(monkeypatch):
    monkeypatch.setattr(inference_data, "_MOST_COPIED", 10_000)
    problem = levels(30)
    model = sampled(problem)
    before = model.predict(problem.table)
    for tree in (model.idata_, model.to_arviz(problem.table, groups=[])):
        effects = tree["posterior"]["effects|g"].values
        assert np.shares_memory(effects, model.state_.record["posterior"]["effects|g"].values)
        with pytest.raises(ValueError, match="read-only"):
            effects += 1
        tree["posterior"]["intercept"].values += 1
    assert_allclose(model.predict(problem.table), before)
