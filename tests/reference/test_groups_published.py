"""Group effects and smooths against lme4, posteriordb and mgcv."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfCauchy
from bayestwin.models import MCMCRegressor, TableRegressor
from support import published as from_rdatasets


def published(reference, name):
    return json.loads((reference / "groups" / name).read_text(encoding="utf-8"))


def reml(formula):
    return TableRegressor(AnalyticRegressor("flat", noise="evidence"), formula, group_scale="evidence")


def our_term(term):
    return term.replace("(Intercept)", "intercept")


def outer_first(name):
    """lme4 calls a nested grouping, and its levels, by the inner label first."""
    return ":".join(reversed(name.split(":")))


@pytest.mark.parametrize("name", ["sleepstudy", "Dyestuff", "Dyestuff2", "Penicillin", "Pastes"])
@pytest.mark.filterwarnings("ignore:The evidence is greatest on a boundary")
def test_lme4s_reml_fits(reference, name):
    """To 1e-4 of each number. An effect is measured by its group's sd, and where that is 0, by the noise sd."""
    lme4 = published(reference, "reml.json")[name]
    model = reml(lme4["formula"]).fit(pd.read_csv(reference / "groups" / lme4["csv"]))
    fixed = model.summary().loc[list(map(our_term, lme4["fixed"]))]
    assert_allclose(fixed["mean"], list(lme4["fixed"].values()), rtol=1e-4)
    assert_allclose(fixed["sd"], list(lme4["fixed_se"].values()), rtol=1e-4)
    assert_allclose(model.map_scales_["noise_sd"], lme4["residual_sd"], rtol=1e-4)

    for grouping, stated in lme4["groups"].items():
        effects = model.group_effects(outer_first(grouping))["mean"]
        for term, sd in stated["sd"].items():
            size = sd or lme4["residual_sd"]
            assert abs(model.map_scales_[f"sd({our_term(term)}|{outer_first(grouping)})"] - sd) < 1e-4 * size
            theirs = pd.Series(lme4["group_effects"][grouping][term]).rename(outer_first)
            ours = effects.xs(our_term(term), level="term")
            assert sorted(ours.index) == sorted(theirs.index)
            assert_allclose(ours[theirs.index], theirs, rtol=0, atol=1e-4 * size)
    if name == "sleepstudy":
        correlation = lme4["groups"]["Subject"]["correlation"][0][1]
        assert abs(model.map_scales_["cor(intercept,Days|Subject)"] - correlation) < 1e-4


@pytest.mark.filterwarnings("ignore:The evidence is greatest on a boundary")
def test_lme4s_reml_fits_with_slopes(reference):
    """lme4's own search stops about 1e-3 short."""
    for lme4 in published(reference, "slopes.json").values():
        model = reml(lme4["formula"]).fit(from_rdatasets("/".join(lme4["data"])))
        assert_allclose(-2 * model.log_evidence_, lme4["reml_criterion"], rtol=0, atol=1e-4)
        fixed = model.summary()[: len(lme4["fixed"])]
        assert_allclose(fixed["mean"], list(lme4["fixed"].values()), rtol=1e-3)
        assert_allclose(fixed["sd"], list(lme4["fixed_se"].values()), rtol=1e-3)
        for grouping, stated in lme4["groups"].items():
            sds = [sd for name, sd in model.map_scales_.items() if name.startswith("sd(") and f"|{grouping})" in name]
            assert_allclose(sds, list(stated["sd"].values()), rtol=1e-3)


def test_reml_does_not_stick_on_a_boundary():
    """The numbers are lme4's. A search in logs alone ends at a singular covariance, and any warning fails the test."""
    model = reml("distance ~ age + Sex + (1 + age | Subject)").fit(from_rdatasets("nlme/Orthodont"))
    assert_allclose(model.summary().loc["Sex[T.Male]", "mean"], 2.1454887, rtol=1e-5)
    assert_allclose(model.map_scales_["cor(intercept,age|Subject)"], -0.7658469, rtol=1e-5)

    model = reml("score ~ Machine + (0 + Machine | Worker)").fit(from_rdatasets("nlme/Machines"))
    assert_allclose(-2 * model.log_evidence_, 208.31122, rtol=0, atol=1e-4)


def test_reml_reaches_a_boundary_where_the_peak_is_there():
    with pytest.warns(UserWarning, match=r"boundary, cor\(intercept,age\|Lot\) = -1"):
        model = reml("conc ~ age + (age | Lot)").fit(from_rdatasets("nlme/IGF"))
    assert_allclose(-2 * model.log_evidence_, 594.36618, rtol=0, atol=1e-4)


@pytest.mark.parametrize("sampled", [False, True])
def test_eight_schools(reference, sampled):
    """Within four Monte Carlo errors, theirs and ours together, in each mean and in the mass below each quantile."""
    stated = published(reference, "eight_schools.json")
    table = pd.read_csv(reference / "groups" / stated["csv"])
    arguments = {"intercept_prior": Gaussian(0.0, 5.0), "noise": 1.0, "weight_kind": "precision"}
    estimator = MCMCRegressor(**arguments, draws=2500, random_state=0) if sampled else AnalyticRegressor(**arguments)
    model = TableRegressor(estimator, "y ~ 1 + (1 | school)", group_scale=HalfCauchy(5.0))
    model.fit(table, sample_weight=table["sd"] ** -2)

    draws = 10_000
    if sampled:
        import arviz

        assert model.check().verdict == "pass"
        ours = float(arviz.ess(model.idata_["posterior"]["sd(intercept|school)"].values))
        draws = 1 / (1 / draws + 1 / ours)
    levels = np.array(stated["probabilities"])
    marginal = model.posterior_.marginal
    distributions = {"mu": marginal("intercept"), "tau": marginal("sd(intercept|school)")}
    distributions |= {f"theta[{k + 1}]": model.predictive(table[k : k + 1], noise=False) for k in range(8)}
    for name, distribution in distributions.items():
        theirs = stated["posteriordb"][name]
        assert abs(distribution.mean() - theirs["mean"]) < 4 * theirs["sd"] / np.sqrt(draws)
        below = np.ravel([distribution.cdf(quantile) for quantile in theirs["quantiles"]])
        assert (np.abs(below - levels) < 4 * np.sqrt(levels * (1 - levels) / draws)).all()


@pytest.mark.parametrize("formula", ["accel ~ s(times)", "accel ~ s(times, k=30)"])
@pytest.mark.parametrize("basis", ["p_spline", "thin_plate", "cubic"])
def test_mgcvs_curve_is_within_half_a_standard_error(reference, formula, basis):
    mgcv = published(reference, "mcycle.json")[basis]
    model = TableRegressor(formula=formula).fit(pd.read_csv(reference / "groups" / "mcycle.csv"))
    curve = model.predict(pd.DataFrame({"times": mgcv["times"]}))
    assert (np.abs(curve - mgcv["fit"]) < 0.5 * np.array(mgcv["se"])).all()


def test_the_same_spline_by_reml_is_mgcvs(reference):
    mgcv = published(reference, "mcycle.json")["cubic"]
    model = reml("accel ~ s(times, k=20)").fit(pd.read_csv(reference / "groups" / "mcycle.csv"))
    curve = model.predictive(pd.DataFrame({"times": mgcv["times"]}), noise=False)
    assert (np.abs(curve.mean() - mgcv["fit"]) < 1e-4 * np.array(mgcv["se"])).all()
    assert_allclose(curve.std(), mgcv["se"], rtol=1e-4)
    assert_allclose(model.map_scales_["noise_sd"], mgcv["residual_sd"], rtol=1e-4)
