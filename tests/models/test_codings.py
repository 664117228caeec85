"""No prediction depends on what the levels are called, on how they are coded, or on where a number's origin lies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, Gaussian, Laplace, SpikeAndSlab
from bayestwin.models import MCMCRegressor, TableRegressor, load, pymc_model, save
from support import dense_posterior

pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")


def trial(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(3, 2, rows), "z": rng.normal(size=rows)})
    table["g"] = rng.permutation(np.resize(list("abbccc"), rows))
    table["h"] = rng.permutation(np.resize(list("pqq"), rows))
    table["k"] = rng.permutation(np.resize(list("uvw"), rows))
    line = 1.5 * (table["g"] == "a") + 0.4 * table["x"] * (table["h"] == "p")
    return table.assign(y=line + rng.normal(size=rows))


def renamed(table):
    names = {"a": "z", "b": "y", "p": "r", "u": "x"}
    return table.assign(**{column: table[column].replace(names) for column in "ghk"})


def gap(prior, formula, table, other_formula, other_table, rows=None):
    """Between two fits' predictions, in sds of the line; and what the twins' stated errors allow."""
    first = TableRegressor(AnalyticRegressor(prior), formula).fit(table[:rows])
    second = TableRegressor(AnalyticRegressor(prior), other_formula).fit(other_table[:rows])
    one, other = first.predictive(table, noise=False), second.predictive(other_table, noise=False)
    errors = np.abs([one.mean() - other.mean(), one.std() - other.std()]) / one.std()
    return errors.max(), 1e-7 + first.accuracy_.error + second.accuracy_.error


FORMULAS = [
    "g + x",
    "g * x",
    "g * h",
    "g * k + z",
    "g:k",
    "x + x:g",
    "0 + k + g",
    "g / x",
    "h * x * z",
    "g * poly(x, 2)",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("prior", ["auto", "gaussian", Gaussian(scale=0.3)], ids=str)
def test_a_gaussian_prior_ignores_names_and_codings(prior, formula):
    table = trial()
    sums = formula.replace("g", "C(g, Sum)").replace("h", "C(h, Sum)")
    for other_formula, other_table in ((formula, renamed(table)), (sums, table)):
        error, allowed = gap(prior, f"y ~ {formula}", table, f"y ~ {other_formula}", other_table)
        assert error < allowed


@pytest.mark.parametrize("prior", ["laplace", Laplace(scale=0.3), "horseshoe", "spike-and-slab"], ids=str)
def test_so_does_every_other_prior(prior):
    table = trial()
    error, allowed = gap(prior, "y ~ g + h * x", table, "y ~ C(g, Sum) + h * x", renamed(table))
    assert error < min(allowed, 0.03)


@pytest.mark.parametrize("prior", ["auto", "gaussian"])
def test_nor_do_names_matter_in_a_cell_that_has_no_rows(prior):
    table = trial(90)
    is_left_out = (table["g"] == "a") & (table["k"] == "u")
    table = pd.concat([table[~is_left_out], table[is_left_out]])
    error, allowed = gap(prior, "y ~ g * k * x", table, "y ~ g * k * x", renamed(table), (~is_left_out).sum())
    assert error < allowed


def test_a_fixed_scale_is_the_sd_of_each_difference_between_levels():
    table = trial()
    model = TableRegressor(AnalyticRegressor(Gaussian(scale=0.3), noise=1.0), "y ~ g").fit(table)
    prior = 0.3**2 * np.array([[1, 0.5], [0.5, 1]])
    mean, cov = dense_posterior(model.transform(table).to_numpy(), table["y"].to_numpy(), 0.0, prior, 1.0)
    assert_allclose(model.posterior_.mean, mean)
    assert_allclose(model.posterior_.cov, cov)


def test_a_sparse_prior_is_that_of_the_model_with_a_column_for_every_level():
    table = trial()
    model = TableRegressor(AnalyticRegressor("spike-and-slab"), "y ~ g + z").fit(table)
    columns = pd.get_dummies(table["g"], dtype=float).assign(z=table["z"])
    every_level = AnalyticRegressor("spike-and-slab").fit(columns, table["y"])
    assert list(model.summary().index[:4]) == ["intercept", "g[T.b]", "g[T.c]", "z"]
    assert_allclose(model.predict(table), every_level.predict(columns), atol=1e-3)
    assert model.subsets(1)["included"].item() == ("g[a]",)
    subsets = every_level.subsets(16)
    differs = subsets["probability"][[bool({"a", "b"} & set(own)) for own in subsets["included"]]].sum()
    assert_allclose(model.summary().loc["g[T.b]", "prob_included"], differs, atol=1e-3)


@pytest.mark.parametrize("formula", ["y ~ x * z", "y ~ x * h + I(x**2)"])
def test_spike_and_slab_products_ignore_origins(formula):
    table = trial()
    error, allowed = gap(
        "spike-and-slab", formula, table, formula, table.assign(x=table["x"] + 2010, z=table["z"] - 50)
    )
    assert error < allowed


@pytest.mark.parametrize(
    ("prior", "formula"),
    [
        ("auto", "y ~ g * x"),
        ("laplace", "y ~ C(g, Sum) * x"),
        ("horseshoe", "y ~ g + h * x"),
        ("spike-and-slab", "y ~ g + h * I(x + 2010)"),
        (SpikeAndSlab(), "y ~ g + s(x, k=6)"),
        ("laplace", "y ~ g + (1 | k)"),
    ],
)
def test_the_draws_are_the_plain_models_and_are_saved_whole(prior, formula, tmp_path):
    table = trial()
    model = TableRegressor(MCMCRegressor(prior, random_state=0), formula).fit(table)
    report = model.check(table)
    assert report, report
    save(model, tmp_path / "model.nc")
    pd.testing.assert_frame_equal(load(tmp_path / "model.nc").summary(), model.summary())
    if prior != "auto":
        assert model.idata_["posterior"]["baseline_weights"].dims == ("chain", "draw", "baseline")


def test_the_plain_model_names_the_baselines_weights():
    model = pymc_model(TableRegressor(AnalyticRegressor("laplace"), "y ~ g + z"), trial())
    assert model.coords["baseline"] == ("g[a]",)
    assert model.named_vars_to_dims["baseline_weights"] == ("baseline",)
