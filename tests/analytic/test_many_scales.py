"""The shortcuts for models with many scales or rows, against the plain ways and known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from bayestwin.analytic import AnalyticRegressor, density, stacks
from bayestwin.analytic.engine import calibration, sobol, twin
from bayestwin.analytic.engine.modes import Mode
from bayestwin.analytic.engine.rule import SobolRule
from bayestwin.analytic.solvers.reweighted.rowwise import Rowwise
from benchmarks.hard_problems import heavy_tails, levels, smooths

SHAPES = np.linspace(1.0, 8.0, 12)


def log_gammas(points):
    """Of the logs of independent gamma variables. Like a log sd's, each has a long left tail."""
    return (SHAPES * points - np.exp(points) - special.gammaln(SHAPES)).sum(axis=1)


@pytest.fixture(scope="module")
def proposal():
    peak = Mode(np.log(SHAPES), np.diag(SHAPES), 0.0)
    return sobol.adapted(lambda points: log_gammas(points)[:, None], peak, 2048)


def rule_of(proposal, count=2**15):
    points = proposal.points(sobol.uniforms(count, len(SHAPES)))
    return SobolRule(points, log_gammas(points) - proposal.log_density(points))


def test_a_shaped_proposal_has_the_density_that_it_states_and_wastes_fewer_points(proposal):
    rule = rule_of(proposal)
    assert abs(rule.log_total) < rule.log_total_error < 0.01
    assert (np.abs(rule.mass @ rule.points - special.digamma(SHAPES)) < rule.margin(rule.points.T)).all()
    assert rule.effective > 1.5 * rule_of(proposal._replace(shares=None)).effective


def test_a_part_of_a_rule_is_as_accurate_as_it_states_for_smooth_and_rough_functions(proposal):
    rule = rule_of(proposal)
    part = next(calibration.parts(rule, []))
    x = rule.points[part.kept].T
    values = np.array([np.exp(x[-1]), x[0] * x[1], np.sin(40 * x[2]), x[0] < -3])
    exact = [SHAPES[-1], special.digamma(SHAPES[:2]).prod(), 0.0, stats.gamma(SHAPES[0]).cdf(np.exp(-3))]
    margins = part.margin(values) / values.std(axis=1)
    assert len(part.kept) < len(rule.mass) / 10
    assert (np.abs(values @ part.mass - exact) < part.margin(values)).all()
    assert margins[0] < 0.02 < margins[2]


@pytest.mark.parametrize("problem", [levels(6, slopes=True), smooths(3, rows=80)], ids=["slopes", "smooths"])
def test_a_twin_that_uses_a_part_of_its_rule_agrees_with_the_whole_and_refuses_a_poor_part(problem, monkeypatch):
    monkeypatch.setattr("bayestwin.analytic.engine.collapsed._MOST_POINTS", 2**13)

    def solved():
        model = problem.model(AnalyticRegressor).fit(*problem.rows)
        predictive = model.predictive(problem.table[:5], noise=False)
        moments = np.vstack([model.summary()[["mean", "sd"]], np.column_stack([predictive.mean(), predictive.std()])])
        components = model.state_.solution.components
        return moments, components.accuracy.error, len(components._enough[0].mass) / len(components.nodes.mass)

    found, stated, share = solved()
    monkeypatch.setattr(twin, "_ALLOWED", 0.0)
    monkeypatch.setattr(twin, "_BESIDE_THE_SCALES", 0.0)
    whole, _, all_of_it = solved()
    assert share < 0.5
    assert all_of_it == 1
    assert np.nanmax(np.abs(found - whole) / whole[:, 1:]) < stated


@pytest.mark.parametrize(("count", "size", "columns"), [(500, 3, 2), (500, 3, 200), (2, 3, 1), (40, 30, 1), (3, 5, 0)])
@pytest.mark.parametrize("transposed", [False, True])
def test_stacked_triangular_systems_are_solved_alike_by_either_way(count, size, columns, transposed):
    rng = np.random.default_rng(0)
    lower = np.tril(rng.normal(size=(count, size, size))) + 10 * np.eye(size)
    right = rng.normal(size=(size, columns))
    expected = [linalg.solve_triangular(own, right, lower=True, trans=int(transposed)) for own in lower]
    assert_allclose(stacks.solve(lower, right, transposed=transposed), expected, atol=1e-14)


@pytest.mark.parametrize("size", [1, 2, 4, 5, 9])
@pytest.mark.parametrize("stack", [(), (1,), (30, 7)])
def test_a_stack_of_small_matrices_gives_numpys_results_in_either_layout(size, stack):
    rng = np.random.default_rng(size)
    left, right = rng.normal(size=(*stack, size, size)), rng.normal(size=(*stack[1:], size, size))
    product = stacks.product(left, right)
    assert_allclose(product, left @ right, atol=1e-13)
    assert_allclose(stacks.times(product, right[..., 0]), np.matvec(left @ right, right[..., 0]), atol=1e-12)
    square = stacks.product(product, product.mT) + np.eye(size)
    assert_allclose(stacks.inverse(stacks.cholesky(square)), np.linalg.inv(square), atol=1e-12)
    if stack:
        index = rng.integers(stack[-1], size=5)
        assert_allclose(stacks.taken(product, index), product[..., index, :, :])


def test_a_density_that_is_summed_in_tiles_is_scipys():
    problem = heavy_tails(5000, 3)
    X, y = problem.table.drop(columns="y").to_numpy(), problem.table["y"].to_numpy()
    counts = np.resize([1.0, 0.0, 3.0], len(y))
    regression = AnalyticRegressor(likelihood="student").partial_fit(X, y, counts).state_.regression
    rowwise = Rowwise(regression)
    draws = rowwise.trial(70, np.random.default_rng(0)).draws
    coefficients = regression.coefficients(draws.theta)
    expected = stats.t(4, coefficients[:, :1] + coefficients[:, 1:] @ X.T, draws.noise_sd[:, None]).logpdf(y) @ counts
    assert_allclose(density.log_likelihood(regression, draws), expected, rtol=1e-11)
    assert_allclose(rowwise.log_likelihood_at(rowwise.xi_of(draws), draws.scales), expected, rtol=1e-11)
