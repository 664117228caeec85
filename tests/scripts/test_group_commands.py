"""Group terms, smooths, precisions and discounts through the command, against Python and dense algebra."""

import base64
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, HalfNormal
from bayestwin.models import TableRegressor, load, plots, save
from bayestwin.scripts.report import components
from bayestwin.scripts.tables import sources
from support import fitted_json, run, summary_of

FORMULA = "y ~ x + (1 | g)"


def measurements(levels=10, rows=80):
    """The labels have leading zeros, which a column of numbers would lose."""
    rng = np.random.default_rng(0)
    level = np.arange(rows) % levels
    table = pd.DataFrame({"g": [f"{k:04}" for k in level], "x": rng.uniform(0, 30, rows).round(2)})
    table["se"] = rng.uniform(100, 400, rows).round()
    table["w"] = (250 / table["se"]) ** 2
    noise = rng.normal(0, table["se"])
    return table.assign(y=(5000 + 40 * table["x"] + rng.normal(0, 500, levels)[level] + noise).round(1))


TABLE = measurements()


def written(folder, table=TABLE, name="table.csv"):
    table.to_csv(folder / name, index=False)
    return folder / name


def predictions(result):
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    run("fit", written(folder), "--formula", FORMULA, "--method", "analytic", "--out", folder)
    return folder


def test_many_levels_are_streamed_as_labels(tmp_path, monkeypatch):
    table = measurements(levels=700, rows=1400)
    monkeypatch.setattr(sources, "CHUNK_CELLS", 900)
    found = fitted_json(written(tmp_path, table), "--formula", FORMULA, "--group-scale", "g=HalfNormal(800)")
    expected = TableRegressor(formula=FORMULA, group_scale=HalfNormal(800.0)).fit(table).summary()
    assert_allclose(summary_of(found), expected, rtol=1e-5)


def test_a_new_level_is_predicted_and_a_missing_one_is_blank(fitted, tmp_path):
    new = pd.DataFrame({"g": ["0003", "3", "other", None], "x": 10.0})
    result = run("predict", fitted, written(tmp_path, new))
    expected = TableRegressor(formula=FORMULA).fit(TABLE).predict(new[:3], return_std=True)
    found = predictions(result)
    assert_allclose(found[["mean", "sd"]][:3].T, expected, rtol=1e-6)
    assert found["sd"][1] == found["sd"][2] > 1.5 * found["sd"][0]
    assert found.loc[3].isna().all()
    assert "2 rows predicted for a new level of 'g', such as '3', 'other'" in result.stderr


def test_a_known_label_is_not_taken_for_a_missing_value(tmp_path):
    table = TABLE.assign(g=np.resize(["NA", "a:b"], 80), h=np.resize(["x", "null", "c\\", "x"], 80))
    model = TableRegressor(AnalyticRegressor(noise=300.0), "y ~ x + (1 | g:h)", group_scale=500.0).fit(table)
    save(model, tmp_path / "model.nc")
    result = run("predict", tmp_path, written(tmp_path, table[:4]))
    assert_allclose(predictions(result)["mean"], model.predict(table[:4]))
    assert not result.stderr


def test_an_update_brings_levels_and_discounts_the_earlier_rows_once(fitted, tmp_path, monkeypatch):
    later = measurements(levels=12, rows=240)
    monkeypatch.setattr(sources, "CHUNK_CELLS", 300)
    result = run("update", fitted, written(tmp_path, later), "--discount", 0.25, "--out", tmp_path, "--json")
    both = TableRegressor(AnalyticRegressor(weight_kind="counts"), FORMULA)
    both.fit(pd.concat([TABLE, later]), sample_weight=[0.25] * 80 + [1] * 240)
    assert json.loads(result.stdout)["rows"] == 260
    assert_allclose(summary_of(json.loads(result.stdout)), both.summary(), rtol=1e-5)
    assert "'g' gains 2 levels: '0010', '0011'" in result.stderr


def weighted_least_squares(weights):
    X = np.column_stack([np.ones(80), TABLE["x"]])
    cov = np.linalg.inv(X.T @ (weights.to_numpy()[:, None] * X))
    return X, cov @ X.T @ (weights * TABLE["y"]), cov


def test_standard_errors_are_kept_for_update_test_and_predict(tmp_path):
    X, mean, cov = weighted_least_squares(TABLE["se"] ** -2.0)
    first = written(tmp_path, TABLE[:30], "first.csv")
    fitted_json(first, "--formula", "y ~ x", "--se", "se", "--prior", "flat", "--out", tmp_path)
    rest, whole = written(tmp_path, TABLE[30:], "rest.csv"), written(tmp_path)
    found = json.loads(run("update", tmp_path, rest, "--test", whole, "--out", tmp_path, "--json").stdout)
    assert found["rows"] == 80
    assert_allclose(summary_of(found)[["mean", "sd"]].T, [mean, np.sqrt(np.diag(cov))], rtol=1e-9)

    line = np.sqrt(np.sum(X @ cov * X, axis=1))
    observation = stats.norm(X @ mean, np.hypot(line, TABLE["se"]))
    assert_allclose(found["test"]["log_density"], observation.logpdf(TABLE["y"]).mean())
    assert_allclose(predictions(run("predict", tmp_path, whole))["sd"], observation.std())
    result = run("predict", tmp_path, written(tmp_path, TABLE[["x"]]))
    assert_allclose(predictions(result)["sd"], line)
    assert "for a true value" in result.stderr


def test_precisions_give_weighted_least_squares(tmp_path):
    X, mean, cov = weighted_least_squares(TABLE["w"])
    variance = TABLE["w"] @ (TABLE["y"] - X @ mean) ** 2 / 78
    flags = ["fit", written(tmp_path), "--formula", "y ~ x", "--weight", "w", "--prior", "flat", "--method", "analytic"]
    result = run(*flags, "--weight-kind", "precision", "--json")
    upper = mean + stats.t(78).ppf(0.975) * np.sqrt(variance * np.diag(cov))
    assert_allclose(summary_of(json.loads(result.stdout))["upper"][:2], upper, rtol=1e-7)
    assert "--weight-kind" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--se", "se", "--weight", "w"], "cannot go with --weight"),
        (["--se", "se", "--noise", "2"], "cannot go with --weight, --noise"),
        (["--se", "zero"], "'zero' says how precise a row is, but is not above 0 at line 5"),
        (["--weight-kind", "precision"], "Pass --weight COLUMN"),
        (["--group-scale", "h=2"], "names 'h'. Use names among 'g'"),
        (["--group-scale", "g=2,h"], "Name each scale"),
        (["--group-scale", "g=wide"], "--group-scale cannot be 'wide'"),
    ],
)
def test_bad_flags_are_named(tmp_path, flags, message):
    path = written(tmp_path, TABLE.assign(zero=TABLE["se"].mask(TABLE.index == 3, 0)))
    assert message in run("fit", path, "--formula", FORMULA, *flags, "--method", "analytic", status=2).stderr


def test_compare_gives_each_formula_its_own_share_of_the_group_scale(tmp_path):
    formulas = {"y ~ x": None, FORMULA: 500.0, "y ~ s(x, k=6)": 100.0}
    flags = [word for formula in formulas for word in ("--formula", formula)]
    flags += ["--se", "se", "--prior", "flat", "--test", written(tmp_path), "--json", "--group-scale"]
    found = json.loads(run("compare", written(tmp_path), *flags, "g=500, s(x)=100").stdout)["models"]
    assert found[0]["formula"] == FORMULA
    estimator = AnalyticRegressor("flat", noise=1.0, weight_kind="precision")
    for record in found:
        model = TableRegressor(estimator, record["formula"], group_scale=formulas[record["formula"]])
        weights = TABLE["se"] ** -2.0
        assert_allclose(record["elpd_loo"], model.fit(TABLE, None, weights).loo(TABLE, None, weights).sum())
    assert "which no formula has" in run("compare", written(tmp_path), *flags, "h=5", status=2).stderr


def test_the_variance_of_a_grouping_includes_its_slopes_and_their_correlation():
    model = TableRegressor(AnalyticRegressor(noise=300.0), "y ~ x + (x | g)", group_scale=20.0).fit(TABLE)
    scales = {"noise_sd": 300.0, "sd(intercept|g)": 500.0, "sd(x|g)": 20.0, "cor(intercept,x|g)": -0.5}
    found = components.variances(model.state_, {name: np.array([value]) for name, value in scales.items()})
    of_rows = 500**2 + (20 * TABLE["x"]) ** 2 - 500 * 20 * TABLE["x"]
    assert_allclose(found, [[of_rows.mean(), 300**2]])


def test_the_draws_behind_the_report_hold_no_effects_and_match_the_summary(fitted):
    model = load(fitted / "model.nc")
    draws = model.state_.draws(4000, effects=False)
    assert not draws.effects
    values = np.column_stack([model.state_.regression.coefficients(draws.theta), draws.scales["sd(intercept|g)"]])
    limits = model.summary(0.5).loc[["intercept", "x", "sd(intercept|g)"]]
    for column, level in (("lower", 0.25), ("upper", 0.75)):
        below = (values < limits[column].to_numpy()).mean(axis=0)
        assert_allclose(below, level, atol=4 * np.sqrt(level * (1 - level) / 4000))


def test_a_report_with_no_twin_has_the_groups_and_the_curve_and_keeps_names_as_text(tmp_path):
    table = TABLE.assign(g="<i>$" + TABLE["g"] + "$").rename(columns={"g": "<b>g"})
    flags = ["--formula", "y ~ s(x, k=6) + (1 | `<b>g`)", "--prior", "laplace", "--seed", 0, "--out", tmp_path]
    result = run("fit", written(tmp_path, table), *flags)
    assert "80 rows, 10 levels of <b>g and 1 predictor" in result.stdout
    assert "s(x)[1]" not in result.stdout
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>g" not in page
    for words in ("Variance components", "&lt;b&gt;g, with 10 levels", 'alt="The effect of x"', "no analytic twin"):
        assert words in page
    (picture,) = re.findall('base64,([^"]*)" alt="The effects of the levels', page)
    assert "&lt;i&gt;$0003$" in base64.b64decode(picture).decode()


def test_the_plot_of_groups_shows_their_effects(fitted):
    model = load(fitted / "model.nc")
    (ax,) = plots.plot_groups(model, "g", 0.8).axes
    effects = model.group_effects("g", 0.8).droplevel("term").loc[[label.get_text() for label in ax.get_yticklabels()]]
    assert effects["mean"].is_monotonic_decreasing
    assert_allclose(ax.lines[0].get_xdata(), effects["median"])
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], effects[["lower", "upper"]])
    with pytest.raises(ValueError, match="no grouping 'h'"):
        plots.plot_groups(model, "h")
