import arviz_stats
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import Gaussian, HalfNormal, Laplace, LogNormal
from bayestwin.analytic.data.rows import Rows
from bayestwin.analytic.loo import leave_one_out
from bayestwin.models import MCMCRegressor, plots, pymc_model
from bayestwin.models.diagnostics import Diagnostics
from bayestwin.scripts.pages import image
from support import regression

VALUES, Y = regression(80, 3)
X = pd.DataFrame(VALUES, columns=["$ per $", "intercept", "温度"])


@pytest.fixture(scope="module")
def model():
    return MCMCRegressor(Gaussian(scale=LogNormal(1, 0.5)), noise=HalfNormal(500), random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def tree(model):
    return model.to_arviz(X, Y)


def test_idata_is_in_the_datas_units_with_feature_names(model):
    assert set(model.idata_.children) == {"posterior", "sample_stats"}
    table = arviz_stats.summary(model.idata_, round_to="none")
    assert_allclose(table.loc[[f"weights[{name}]" for name in X], "mean"], model.coef_)
    assert_allclose(table.loc["intercept", "mean"], model.intercept_)
    assert isinstance(model.model_, pm.Model)


@pytest.mark.parametrize("repeats", [1, 3])
def test_diagnostics_are_arvizs(model, repeats):
    chains = model.state_.chains
    chains = chains._replace(draws=chains.draws.take(np.arange(4000) // repeats * repeats))
    series, ours = chains.draws.noise_sd.reshape(4, -1), Diagnostics.of(model.state_.regression, chains).table
    theirs = [
        array_stats.rhat(series),
        array_stats.ess(series),
        array_stats.ess(series, method="tail", prob=(0.05, 0.95)),
    ]
    assert_allclose(ours.loc["noise_sd"], theirs, rtol=1e-6)


def test_each_of_many_weights_gets_its_own_diagnostics():
    wide = MCMCRegressor(random_state=0).fit(*regression(40, 150))
    expected = array_stats.ess(wide.idata_["posterior"]["weights"].values, chain_axis=0, draw_axis=1)
    assert_allclose(wide.diagnostics_.table["ess_bulk"].filter(regex=r"^x\d"), expected, rtol=1e-6)


def test_pointwise_densities_match_scipy(tree):
    draw = tree["posterior"].to_dataset().isel(chain=2, draw=7)
    w, noise, scale = draw["weights"].values, float(draw["noise_sd"]), float(draw["prior_scale"])
    assert_allclose(
        tree["log_likelihood"]["y"][2, 7], stats.norm(float(draw["intercept"]) + VALUES @ w, noise).logpdf(Y)
    )
    assert_allclose(tree["log_prior"]["weights"][2, 7], stats.norm(0, scale * noise / VALUES.std(axis=0)).logpdf(w))
    assert_allclose(tree["log_prior"]["noise_sd"][2, 7], stats.halfnorm(scale=500).logpdf(noise))
    assert_allclose(tree["log_prior"]["prior_scale"][2, 7], stats.lognorm(0.5).logpdf(scale))


def test_the_prior_group_holds_only_proper_priors(tree):
    prior = tree["prior"]
    assert "intercept" not in prior.data_vars
    assert prior.attrs["taken_from_posterior"] == "intercept"
    standard = (prior["weights"] / prior["noise_sd"] / prior["prior_scale"]).values[0] * VALUES.std(axis=0)
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-4
    assert stats.kstest(prior["noise_sd"].values.ravel() / 500, "halfnorm").pvalue > 1e-4
    assert tree["prior_predictive"]["y"].std() > tree["posterior_predictive"]["y"].std()


def test_psis_loo_matches_the_analytic_leave_one_out(model, tree):
    exact = model.twin_.loo(X, Y)
    ratios = np.exp(exact - tree["log_likelihood"]["y"].values)
    error = ratios.std(axis=(0, 1)) / np.sqrt(model.diagnostics_.table["ess_bulk"].min())
    assert (np.abs(arviz_stats.loo(tree, pointwise=True).elpd_i.values - exact) < 5 * error).all()
    pit = leave_one_out(model.state_, Rows(VALUES, Y, None)).pit
    assert np.abs(arviz_stats.loo_pit(tree)["y"].values - pit).max() < 5 * 0.5 / np.sqrt(3000)


def test_the_reports_psis_matches_refits_under_the_laplace_prior():
    options = {"prior": Laplace(scale=10.0), "noise": 300.0, "random_state": 0}
    loo = leave_one_out(MCMCRegressor(**options).fit(VALUES, Y).state_, Rows(VALUES, Y, None))
    for i in range(3):
        predictive = (
            MCMCRegressor(**options).partial_fit(np.delete(VALUES, i, 0), np.delete(Y, i)).twin_.predictive(VALUES[[i]])
        )
        assert_allclose(
            [loo.log_density[i], loo.pit[i]],
            np.ravel([predictive.logpdf(Y[i]), predictive.cdf(Y[i])]),
            atol=5 * 0.4 / np.sqrt(3000),
        )


def test_compare_and_power_scaling_work_through_arviz(tree):
    stubborn = MCMCRegressor(Gaussian(50.0, 2.0), random_state=0).fit(X, Y).to_arviz(X, Y)
    assert arviz_stats.compare({"stubborn": stubborn, "learned": tree}).index[0] == "learned"
    assert arviz_stats.psense(stubborn, group="prior")["weights"].max() > 0.2
    assert arviz_stats.psense(tree, group="prior", group_var_names=["prior_scale"])["weights"].max() < 0.05


def test_predictive_draws_match_pymcs_on_the_plain_model(model, tree):
    with pymc_model(model, X, Y):
        theirs = pm.sample_posterior_predictive(tree["posterior"].to_dataset(), random_seed=0, progressbar=False)
    theirs, ours = (
        theirs["posterior_predictive"]["y"].values.reshape(4000, -1),
        tree["posterior_predictive"]["y"].values.reshape(4000, -1),
    )
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3 / len(Y)
    assert stats.ks_2samp(ours.mean(axis=1), theirs.mean(axis=1)).pvalue > 1e-3


def test_weighted_rows_are_repeated_for_arviz():
    counts = np.resize([0, 1, 2.4], 80)
    model = MCMCRegressor(noise=300.0, weight_kind="counts", random_state=0).fit(X, Y, counts)
    tree = model.to_arviz(X, Y, counts, groups=["log_likelihood"])
    assert tree["observed_data"]["y"].size == np.ceil(counts).sum()
    assert_allclose(
        tree["log_likelihood"]["y"].sum("row"),
        model.log_likelihood(tree["posterior"]["weights"], tree["posterior"]["intercept"]),
    )


def test_groups_too_large_to_hold_are_refused(model):
    with pytest.raises(ValueError, match="at most 62,500 rows"):
        model.to_arviz(X, Y, np.full(80, 1e6))


PLOTS = {
    "marginals": plots.plot_marginals,
    "forest": plots.plot_forest,
    "prior against posterior": plots.plot_prior_posterior,
    "trace": plots.plot_trace,
    "rank": plots.plot_rank,
    "predictive": lambda model: plots.plot_predictive(model, X),
    "ppc": lambda model: plots.plot_ppc(model, X, Y),
    "check": lambda model: plots.plot_check(model.check()),
}


@pytest.mark.parametrize("name", PLOTS)
def test_plots_return_a_labelled_figure_and_keep_names_as_text(model, name):
    figure = PLOTS[name](model)
    svg = image(figure, "svg").decode()
    assert all(ax.get_xlabel() for ax in figure.axes)
    assert name in ("predictive", "ppc", "check") or ("$ per $" in svg and "温度" in svg)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("name", ["forest", "trace"], ids=["our own", "ArviZ's"])
def test_a_notebook_shows_a_figure_with_no_magic(model, name):
    assert PLOTS[name](model)._repr_png_().startswith(b"\x89PNG")


def test_a_notebook_shows_a_check_and_its_diagnostics_in_words(model):
    report = model.check()
    assert repr(report).startswith("Check: pass")
    assert repr(report.diagnostics).startswith("largest R-hat")


def test_plots_stay_legible_at_200_features():
    model = MCMCRegressor(random_state=0).fit(*regression(60, 200))
    assert len(plots.plot_marginals(model).axes) == 12
    figure = plots.plot_forest(model)
    figure.draw_without_rendering()
    assert sum(len(ax.get_yticklabels()) for ax in figure.axes) == 200
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert not any(upper.overlaps(lower) for upper, lower in zip(boxes, boxes[1:], strict=False))  # noqa: RUF007
