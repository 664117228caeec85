"""Each lesson's claim, in numbers, and the page that prints its code."""

import ast
import html
import json
import re
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from bayestwin import analytic
from bayestwin.analytic import AnalyticRegressor, Gaussian, Laplace
from bayestwin.scripts import lessons, pages
from bayestwin.scripts.lessons import NAMES
from bayestwin.scripts.lessons.notebook import notebook
from support import ROOT, regression, run

PYMC_PRIORS = {
    "lasso": "pm.Laplace(",
    "ridge": "pm.Normal(",
    "conjugacy": "pm.MvNormal(",
    "predictive": "pm.Normal(",
    "logistic": "pm.Normal(",
}

lesson = cache(lessons.run)


def numbers(name, text=""):
    return [value for key, value in lesson(name).numbers.items() if text in key]


def least_ess(name):
    return min(check.diagnostics.table["ess_bulk"].min() for check in lesson(name).checks.values())


def scripts_on(page):
    return [html.unescape(code) for code in re.findall('<pre class="script">(.*?)</pre>', page, re.DOTALL)]


def numbers_on(page):
    return {html.unescape(name): value for name, value in re.findall('"row">(.*?)</th><td>(.*?)</td>', page)}


@pytest.mark.parametrize("name", NAMES)
def test_the_page_prints_the_script_that_was_run_and_its_numbers(name):
    page = pages.render("lessons.html", lessons=[lesson(name)], pictures={name: ""})
    script = ROOT / "scripts/lessons/examples" / f"{name.replace('-', '_')}.py"
    assert scripts_on(page) == [lesson(name).code] == [script.read_text(encoding="utf-8")]
    assert numbers_on(page) == lesson(name).shown
    assert ("The model in PyMC" in page) == (name in PYMC_PRIORS)


@pytest.mark.parametrize(("name", "prior"), PYMC_PRIORS.items())
def test_a_pymc_model_is_shown_and_its_draws_lie_under_the_curve(name, prior):
    model = lesson(name).pymc_code
    assert model.startswith("with pm.Model()")
    assert f'{prior}"weights"' in model
    assert "observed=y" in model

    panel = lesson(name).figure.axes[-1]
    heights, edges, _ = panel.patches[0].get_data()
    x, density = panel.lines[0].get_data()
    drawn_cdf = np.cumsum(heights * np.diff(edges))
    curve_cdf = np.interp(edges[1:], x, integrate.cumulative_trapezoid(density, x, initial=0))
    # A share of the draws has a standard error of at most 1 / (2√ESS).
    assert_allclose(drawn_cdf, curve_cdf, atol=4.5 / (2 * np.sqrt(least_ess(name))))


@pytest.mark.parametrize("name", NAMES)
def test_draws_are_verified_and_axes_are_labelled(name):
    checks = lesson(name).checks
    assert {report.verdict for report in checks.values()} == (set() if name == "discriminative" else {"pass"})
    assert all(ax.get_xlabel() and not ax.get_legend() for ax in lesson(name).figure.axes)
    assert f"figures/{name}.png" in (ROOT / "docs/theory.md").read_text(encoding="utf-8")


def test_1_both_tables_predict_alike():
    assert_allclose(numbers("discriminative"), [1, 1 / 3, 2 / 3, 2 / 5, 1 / 5, 2 / 5, 0, 2, 0], atol=1e-15)


def test_2_maximum_likelihood_is_least_squares():
    least_squares, likeliest, mode = numbers("least-squares")
    assert_allclose([likeliest, mode], least_squares, rtol=1e-6)
    (X, y), weights = regression(), np.array([[1.0, 2, 3, 4], [0, 0, -9, 0]])
    model = AnalyticRegressor(Laplace(1.0, 5.0), noise=300.0).fit(X, y)
    likelihood = stats.norm(7 + weights @ X.T, 300).logpdf(y).sum(axis=1)
    assert_allclose(model.log_likelihood(weights, 7), likelihood)
    assert_allclose(model.log_posterior(weights, 7), likelihood + stats.laplace(1, 5).logpdf(weights).sum(axis=1))


def test_3_the_laplace_mode_is_the_lasso_and_its_mean_has_no_zeros():
    alpha, gap, zeros, zero_means = numbers("lasso")
    assert_allclose([alpha, analytic.laplace_scale(alpha, 54, 442)], [54**2 / (442 * 40), 40])
    assert gap < 1e-8
    assert (zeros, zero_means) == (4, 0)


def test_4_the_gaussian_mode_is_ridge():
    alpha, gap, zeros = numbers("ridge")
    assert_allclose([alpha, analytic.gaussian_scale(alpha, 54)], [0.54**2, 100])
    assert gap < 1e-8
    assert zeros == 0


@pytest.mark.parametrize(("family", "norm"), [(Gaussian, 2), (Laplace, 1)])
def test_5_the_map_nears_the_priors_mean_as_the_scale_falls(family, norm):
    path = analytic.coefficient_path(*regression(), np.geomspace(1e3, 1e-3, 60), prior=family(mean=7.0), noise=300.0)
    distance = np.linalg.norm(path - 7, ord=norm, axis=1)
    assert (np.diff(distance) <= 0).all()
    assert distance[-1] < 1e-3 < 10 < distance[0]
    few, many = numbers("prior", "bad prior")
    assert few < 0
    assert abs(many - 2) < 0.04


def test_6_the_posterior_is_the_conjugate_formula():
    assert max(numbers("conjugacy", "gap")) < 1e-12


def test_7_updating_ends_at_one_fit():
    assert max(numbers("sequential")[1:]) < 1e-12


def test_8_variances_add_and_rows_only_lower_them():
    bunched, spread = by_formula = numbers("predictive", "xᵀSx")
    assert_allclose(numbers("predictive", "Analytic"), by_formula)
    assert_allclose(numbers("predictive", "PyMC"), by_formula, rtol=4.5 / np.sqrt(2 * least_ess("predictive")))
    assert_allclose(numbers("predictive", "thousand"), 2, rtol=1e-3)
    assert bunched > 3 * spread
    (X, y), model = regression(), AnalyticRegressor(Gaussian(scale=20.0), noise=300.0)
    sds = [model.partial_fit(X[[i]], y[[i]]).predict(3 * X[:5], return_std=True)[1] for i in range(40)]
    assert (np.diff(sds, axis=0) <= 0).all()
    assert np.min(sds) > 300


def test_9_the_evidence_does_what_cross_validation_does():
    by_evidence, by_validation, least_error, learned_error, least_squares_error = numbers("learning")
    assert 1 / 1.5 < by_evidence / by_validation < 1.5
    assert learned_error < 1.01 * least_error < 0.95 * least_squares_error


def test_10_each_school_is_pulled_toward_the_others():
    """Against a sum over a grid of τ, with μ integrated out as in a weighted mean."""
    gap, alone, partly, pooled, median, sd_of_mean, sd_of_new = numbers("pooling")
    y, se = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
    tau = np.linspace(0.005, 200, 20_000)
    precision = 1 / (se**2 + tau[:, None] ** 2)
    mu, variance = precision @ y / precision.sum(axis=1), 1 / precision.sum(axis=1)
    mass = stats.norm(mu[:, None], precision**-0.5).pdf(y).prod(axis=1) * np.sqrt(variance) / (1 + (tau / 25) ** 2)
    mass /= mass.sum()
    of_mean = mass @ (variance + (mu - mass @ mu) ** 2)
    error = 4.5 * sd_of_new / np.sqrt(least_ess("pooling"))
    assert gap < 1e-10
    assert pooled < partly < alone
    assert_allclose(partly, mass @ (mu + (y[0] - mu) * tau**2 * precision[:, 0]), atol=error)
    assert_allclose(median, np.interp(0.5, mass.cumsum(), tau), atol=error)
    assert_allclose([sd_of_mean, sd_of_new], np.sqrt([of_mean, of_mean + mass @ tau**2]), atol=error)


def test_11_the_logistic_modes_are_scikit_learns_and_the_posterior_adds_intervals():
    l2_gap, l1_gap, zeros, zero_means, at_the_map, averaged, lower, upper = numbers("logistic")
    assert max(l2_gap, l1_gap) < 1e-6
    assert (zeros, zero_means) == (1, 0)
    assert lower < averaged < upper
    assert lower < at_the_map < upper
    assert upper - lower > 0.25


def test_least_squares_overfits_and_the_bayesian_fits_do_not():
    assert_allclose(numbers("overfitting", "least squares, analytic"), 6294.29, rtol=1e-3)
    assert max(numbers("overfitting", "Bayesian")) < 4000


def test_the_band_is_narrowest_at_the_data_and_the_twins_agree_far_away():
    assert 0 < numbers("uncertainty", "narrowest")[0] < 2
    analytic_sds, sampled_sds = numbers("uncertainty", "analytic"), numbers("uncertainty", "sampled")
    assert_allclose(sampled_sds, analytic_sds, rtol=4.5 / np.sqrt(2 * least_ess("uncertainty")))
    assert min(analytic_sds[::2]) > 8 * analytic_sds[1]


def test_the_command_runs_lessons_by_name_and_a_pasted_script_prints_the_pages_numbers(tmp_path, capsys):
    run("lessons", "ridge", "1", "--out", tmp_path)
    written = {f"{name}.{kind}" for name in ("discriminative", "ridge") for kind in ("png", "ipynb")}
    assert {path.name for path in tmp_path.iterdir()} == {"index.html", *written}
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert [source[:15] for source in re.findall('src="(.*?)"', page)] == ["data:image/png;"] * 2
    assert "Gaussian prior: pass" in page

    for script in scripts_on(page):
        exec(script, {})
    printed = dict(line.rsplit(": ", 1) for line in capsys.readouterr().out.splitlines() if ": " in line)
    assert len(numbers_on(page)) == 12
    for name, value in numbers_on(page).items():
        assert float(printed[name]) == pytest.approx(float(value), rel=1e-3, abs=1e-9)  # The page has four digits.


def code_cells(name):
    cells = json.loads(notebook(lesson(name)))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_holds_the_script_and_its_drawing_needs_no_package_around_it(name):
    script, drawing, _ = code_cells(name)
    assert script == lesson(name).code.strip()
    exec(drawing, names := {})
    assert callable(names["draw"])
    assigned = {n.id for n in ast.walk(ast.parse(script)) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    assert assigned.isdisjoint(names)  # The cells share their variables.


def test_a_student_changes_a_prior_and_the_notebook_draws_it():
    script, *drawing = code_cells("prior")
    script = script.replace("prior_mean = 100.0", "prior_mean = -50.0").replace("0, 4, 81", "0, 4, 5")
    names = {}
    for cell in (script.replace("mean=-2.0", "mean=3.0"), *drawing):
        exec(cell, names)
    paths, _, few, _ = names["figure"].axes
    assert_allclose([line.get_ydata()[0] for line in paths.lines], -50, atol=1)
    assert "prior 3 ± 0.2" in few.get_xlabel()
    assert names["figure"]._repr_png_().startswith(b"\x89PNG")


def test_an_unknown_lesson_is_refused_with_the_known_names(tmp_path):
    assert "'overfitting'" in run("lessons", "elastic-net", "--out", tmp_path, status=2).stderr


def test_the_sparse_priors_flatten_small_estimates_and_spare_large_ones():
    means = {line.get_label(): line.get_ydata() for line in lesson("lasso").figure.axes[0].lines}
    assert_allclose([means["Gaussian"][-1], means["Laplace"][-1]], [6 / 2, 6 - 1], atol=0.01)
    for name in ("horseshoe", "spike-and-slab"):
        assert means[name][2] < means["Laplace"][2] / 2
        assert means[name][-1] > 5.6
