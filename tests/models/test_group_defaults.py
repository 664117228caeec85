"""What the default prior of group effects must not depend on: one precise row, origins, and a category's coding."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, HalfNormal, StudentT
from bayestwin.analytic.interface import Draws, density, prior_draws
from bayestwin.models import MCMCRegressor, TableRegressor, check_draws, load, save
from bayestwin.scripts.report import components
from benchmarks.groups import pooled_coverage
from support import published

STUDIES = pd.DataFrame(
    {"study": list("ABCDEF"), "y": [0.32, -0.3, 0.1, -0.25, 0.45, -0.4], "se": [0.02, 0.3, 0.3, 0.3, 0.4, 0.5]}
)


def pooled(kind=AnalyticRegressor, group_scale=None, **options):
    model = TableRegressor(kind(noise=1.0, weight_kind="precision", **options), "y ~ (1 | study)")
    return model.set_params(group_scale=group_scale).fit(STUDIES, sample_weight=STUDIES["se"] ** -2)


def test_one_precise_study_does_not_take_over_the_pooled_estimate():
    default, usual = (pooled(group_scale=prior).summary().loc["intercept"] for prior in (None, HalfNormal(0.5)))
    assert abs(default["median"] - usual["median"]) < 0.2 * usual["sd"]


def test_the_pooled_interval_covers_beside_a_very_precise_study():
    """A prior that refers to the mean precision covers 54% here."""
    count = 100
    assert pooled_coverage([0.002, 0.3, 0.3, 0.3, 0.4, 0.5], 0.2, count) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / count)


def test_made_up_rows_give_the_plain_model_the_same_prior():
    assert pooled(MCMCRegressor, random_state=0).check().verdict == "pass"
    unweighted = TableRegressor(MCMCRegressor(random_state=0), "y ~ (1 | g)").fit(STUDIES.assign(g=list("aaabbc")))
    assert unweighted.check().table.query("part == 'density'")["passed"].all()


def variance_components(df):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.arange(40) % 8})
    table["y"] = rng.normal(0, 2, 8)[table["g"]] + 3 * rng.standard_t(2, 40)
    estimator = MCMCRegressor(noise=3.0, likelihood=StudentT(df), draws=200, tune=100, chains=2, random_state=0)
    model = TableRegressor(estimator, "y ~ (1 | g)", group_scale=2.0).fit(table)
    return model, components.of(SimpleNamespace(model=model, prob=0.95, line="y", ratio=None))


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_shares_of_the_variance_count_the_tails_of_student_noise():
    _, found = variance_components(4)
    assert list(found.table["share of the variance"]) == ["18.2%", "81.8%"]  # 2² against 3² × 4 / (4 − 2).

    _, found = variance_components(2)
    assert list(found.table["sd"]) == ["2", "infinite"]
    assert "%" not in " ".join(found.findings)

    model, found = variance_components(None)
    df = model.summary().loc["noise_df"]
    assert df["lower"] < 2 < df["median"]
    assert found.table.loc["the noise", "sd"].endswith("to infinity)")
    share = float(found.table.loc["g", "share of the variance"].split("%")[0])
    assert_allclose(share, 400 / (4 + 9 * df["median"] / (df["median"] - 2)), atol=0.6)


# Origins

SLEEP = published("lme4/sleepstudy")
SLOPES = "Reaction ~ Days + (Days | Subject)"


@pytest.fixture(scope="module")
def from_zero():
    return TableRegressor(AnalyticRegressor("flat"), SLOPES).fit(SLEEP)


@pytest.mark.parametrize("origin", [2010, 3e6])
def test_a_slope_ignores_its_origin_in_any_batches(from_zero, origin):
    table = SLEEP.assign(Days=SLEEP["Days"] + origin)
    model = TableRegressor(AnalyticRegressor("flat"), SLOPES).partial_fit(table[:13]).partial_fit(table[13:])
    for name in ("Days", "sd(Days|Subject)", "noise_sd"):
        found, expected = (fit.posterior_.marginal(name) for fit in (model, from_zero))
        assert_allclose([found.mean(), found.std()], [expected.mean(), expected.std()], rtol=1e-6)
    assert_allclose(model.predict(table[:20]), from_zero.predict(SLEEP[:20]), rtol=1e-6)
    assert_allclose(model.map_coef_, from_zero.map_coef_, rtol=1e-6)

    moved, own = (fit.posterior_.effects(0).mean().reshape(-1, 2) for fit in (model, from_zero))
    assert_allclose(moved, own @ [[1, 0], [-origin, 1]], rtol=1e-5)


def test_far_from_the_origin_the_draws_pass_and_survive_saving(tmp_path):
    table = SLEEP.assign(Days=SLEEP["Days"] + 3e6)
    model = TableRegressor(MCMCRegressor("flat", random_state=0), SLOPES).fit(table)
    assert model.check(table).verdict == "pass"
    new = table[:3].assign(Subject=0)
    save(model, tmp_path / "model.nc")
    assert_allclose(load(tmp_path / "model.nc").predict_interval(new), model.predict_interval(new), rtol=1e-9)

    # The formula's scales are what is judged, whatever the centred ones beside them say.
    draws = model.idata_.copy(deep=True)
    draws["posterior"]["sd(intercept|Subject)"] = 1.2 * draws["posterior"]["sd(intercept|Subject)"]
    assert check_draws(draws, model.twin_).verdict == "fail"


@pytest.mark.parametrize("prior", ["gaussian", "auto"])
def test_orthodont_passes(prior):
    table = published("nlme/Orthodont")
    model = TableRegressor(MCMCRegressor(prior, random_state=0), "distance ~ age * Sex + (age | Subject)").fit(table)
    assert model.check(table).verdict == "pass"


def test_a_given_sd_is_that_of_the_formulas_term():
    table = SLEEP.assign(Days=SLEEP["Days"] + 5)
    for name in ("sd(intercept|Subject)", "sd(Days|Subject)"):
        model = TableRegressor(AnalyticRegressor("flat", noise=25.0), SLOPES, group_scale={name: 7.0}).fit(table)
        assert_allclose(model.map_scales_[name], 7.0)
    assert "for the centred terms" in str(model.prior_)  # Centring leaves the slope's sd as it is.


def test_only_a_slope_that_is_not_centred_gets_the_warning():
    with pytest.warns(UserWarning, match=r"Write center\(Days\)"):
        TableRegressor(formula="Reaction ~ Days + (Days || Subject)").fit(SLEEP.assign(Days=SLEEP["Days"] + 2010))


# Codings


def treated(levels):
    rng = np.random.default_rng(0)
    g, c = np.arange(96) % 8, rng.choice(levels, 96, p=np.arange(1, levels + 1) / sum(range(levels + 1)))
    table = pd.DataFrame({"g": g, "c": np.array(list("abcd"))[c], "x": rng.normal(size=96)})
    return table.assign(y=rng.normal(0, 2, 8)[g] + rng.normal(0, 1, (8, levels))[g, c] + rng.normal(size=96))


@pytest.mark.parametrize(
    ("levels", "term", "other"),
    [
        (2, "c", "c"),
        (4, "c", "c"),
        (4, "c", "C(c, Sum)"),
        (3, "c * x", "x * c"),
        (3, "0 + c + x", "0 + c + x"),
        (2, "x + I(x**2)", "I(x**2) + x"),
    ],
)
def test_no_coding_or_origin_changes_the_prior_of_the_rows(levels, term, other):
    """Two models whose group columns span the same space, at the same covariance of the rows, have one prior density.

    So their log densities in the entries of that covariance differ by a constant.
    """
    table = treated(levels)
    renamed = table.assign(c=table["c"].replace({"a": "z"}), x=table["x"] + 50)
    sides = []
    for formula, rows in ((term, table), (other, renamed)):
        model = TableRegressor(AnalyticRegressor("flat", noise=1.0), f"y ~ ({formula} | g)").partial_fit(rows)
        regression = model.estimator_.state_.regression
        sides.append((regression, regression.members(model.transform(rows).to_numpy())[0].values))

    size = sides[0][1].shape[1]
    roots = np.random.default_rng(1).normal(size=(6, size, 2 * size))
    logs = []
    for regression, Z in sides:
        own = np.linalg.lstsq(Z, sides[0][1])[0] @ roots
        sds = np.linalg.norm(own, axis=2)
        unit = own / sds[:, :, None]
        (grouping,) = regression.model.groupings
        scales = dict(zip(grouping.sd_names, sds.T, strict=True)) | {"noise_sd": np.ones(6)}
        scales |= {name: np.vecdot(unit[:, i], unit[:, j]) for name, (i, j) in grouping.pairs.items()}
        of_scales = sum(density.log_hyperpriors(regression, Draws(None, scales)).values())
        logs.append(of_scales - size * np.log(sds).sum(axis=1))  # The Jacobian from sds and correlations.
    assert np.ptp(logs[0] - logs[1]) < 1e-8


@pytest.mark.parametrize("likelihood", ["normal", "student"])
def test_a_categorys_shared_prior_is_the_plain_models(likelihood):
    table = treated(4)
    estimator = MCMCRegressor("laplace", likelihood=likelihood, draws=50, tune=50, chains=2, random_state=0)
    with pytest.warns(UserWarning, match="Raise"):
        report = TableRegressor(estimator, "y ~ c + (c | g)").fit(table).check(table)
    assert report.table.query("part in ['density', 'MAP']")["passed"].all()


def test_prior_draws_treat_a_categorys_levels_alike():
    table = treated(3).assign(c=np.resize(list("aaaaaaaabbbbbbbbcccccccc"), 96))
    model = TableRegressor(AnalyticRegressor("flat", noise=1.0), "y ~ (c | g)").partial_fit(table)
    regression = model.estimator_.state_.regression
    stand_ins = Draws(np.zeros((8000, 1)), {"noise_sd": np.ones(8000), "prior_scale": np.ones(8000)})
    effects = prior_draws(regression, stand_ins, np.random.default_rng(0)).effects[0][:, 0]
    _, b, c = (effects @ regression.model.term_matrices[0].T).T
    assert stats.ks_2samp((b / c)[:4000], (b / (b - c))[4000:]).pvalue > 1e-3  # With a as the baseline, and with b.
