"""The demo's table and figure show each way's own numbers. test_commands.py runs the whole command."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import check_draws
from bayestwin.scripts.demo.answers import Answers, Quantity
from bayestwin.scripts.demo.figure import comparison_figure
from bayestwin.scripts.demo.table import comparison_table
from bayestwin.scripts.verdicts import exit_status
from support import regression

DRAWS = 4000


@pytest.fixture(scope="module")
def answers():
    """A faulty run, so that the ways can be told apart: PyMC's draws are one sd low, and the fast ones one sd high."""
    exact = AnalyticRegressor("flat", noise=300.0, fit_intercept=False).fit(*regression())
    weights = exact.posterior_.rvs(DRAWS, random_state=0)
    good = check_draws({"weights": weights.reshape(4, DRAWS // 4, -1)}, exact)
    marginal = exact.posterior_.marginal("x0")
    quantity = Quantity(marginal, weights[:, 0] - marginal.std(), weights[:, 0] + marginal.std(), mode=0.0)
    parameters = dict.fromkeys(["intercept", *"abcdefghijkl"], quantity)
    predictions = dict.fromkeys("xyz", replace(quantity, mode=None))
    return Answers(parameters, predictions, pymc_check=replace(good, verdict="fail"), fast_check=good)


def test_the_figure_draws_each_way_where_it_lies_and_gives_each_verdict(answers):
    figure = comparison_figure({"A prior": answers})
    assert [ax.get_xlabel() for ax in figure.axes] == list("abcdefghijklxyz")
    texts = {text.get_text() for text in figure.subfigs[0].texts}
    assert {"A prior", "PyMC model: fail", "fast sampler: pass", str(answers.fast_check.diagnostics)} <= texts

    exact = answers.parameters["a"].exact
    bars, edges, _ = figure.axes[0].patches[0].get_data()
    dots, curve, mode = figure.axes[0].lines
    widths = np.diff(edges)
    error = 4.5 * np.sqrt(0.25 / DRAWS)  # That of a share of independent draws.
    assert_allclose(bars * widths, np.diff(exact.cdf(edges + exact.std())), atol=error)
    assert_allclose(dots.get_ydata() * widths, np.diff(exact.cdf(edges - exact.std())), atol=error)
    assert_allclose(curve.get_ydata(), exact.pdf(curve.get_xdata()))
    assert list(mode.get_xdata()) == [0, 0]


def test_the_table_gives_each_way_its_own_column(answers):
    table = comparison_table(answers)
    exact = answers.parameters["a"].exact
    cells = table.loc["a", ["PyMC model", "analytic", "fast sampler"]]
    means = np.array([float(cell.split(" ± ")[0].replace(",", "")) for cell in cells])
    rounding = 0.05  # Cells stop at the sd's second digit.
    assert_allclose((means - exact.mean()) / exact.std(), [-1, 0, 1], atol=rounding + 4.5 / np.sqrt(DRAWS))
    assert list(table.loc[["a", "x"], "MAP"]) == ["exactly 0", ""]


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [([], 0), (["pass", "pass"], 0), (["pass", "inconclusive"], 4), (["inconclusive", "fail", "pass"], 3)],
)
def test_the_worst_verdict_sets_the_exit_status(answers, verdicts, status):
    assert exit_status(replace(answers.fast_check, verdict=verdict) for verdict in verdicts) == status
