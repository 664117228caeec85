"""check_draws on other people's models, and on other samplers' output."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, Gaussian
from bayestwin.models import MCMCRegressor, check_draws, twin_of
from bayestwin.models.checks.order import Order
from bayestwin.models.testing import PROBLEMS
from benchmarks import other_samplers
from benchmarks.examples import EXAMPLES
from support import regression

CONJUGATE, SCHOOLS, NONCENTRED = (PROBLEMS[name] for name in ("conjugate", "eight_schools", "eight_schools_noncentred"))
SHAPE = (4, 1000)


def said(report):
    return " ".join(report.reasons)


def with_density(problem, points):
    return problem.variables(points) | {"lp": problem.log_density(points)}


def test_a_model_needs_nothing_restated():
    report = check_draws(with_density(SCHOOLS, SCHOOLS.exact_draws(random_state=0)), SCHOOLS.model)
    assert report, report
    assert list(report.parts) == ["density", "posterior", "score identities", "diagnostics"]
    assert "its twin" in report.reference
    assert "cannot see a mode" in report.sensitivity


def test_a_funnel_without_its_neck_is_the_samplers_fault():
    points = SCHOOLS.exact_draws(5000, 1, random_state=0)[0]
    points = points[np.exp(points[:, 1]) > 0.3][:4000].reshape(*SHAPE, -1)
    report = check_draws(with_density(SCHOOLS, points), SCHOOLS.twin)
    assert report.verdict == "fail"
    assert "'tau'" in said(report)
    assert "the sampler is wrong" in said(report)


def test_a_recorded_density_names_another_model_however_near():
    draws = with_density(SCHOOLS, SCHOOLS.exact_draws(random_state=0))
    draws["lp"] -= (draws["mu"] / 100) ** 2
    report = check_draws(draws, SCHOOLS.twin)
    assert report.verdict == "fail"
    assert "draws of another model" in said(report)
    assert list(report.table.loc[~report.table["passed"], "part"]) == ["density"]


@pytest.mark.parametrize(
    "written", [lambda lp, x: 7 - lp, lambda lp, x: lp - x[..., 0], lambda lp, x: lp.astype(np.float32)]
)
def test_a_density_may_be_recorded_in_other_ways(written):
    points = CONJUGATE.exact_draws(random_state=0)
    draws = CONJUGATE.variables(points) | {"logp": written(CONJUGATE.log_density(points), points)}
    report = check_draws(draws, CONJUGATE.twin)
    assert report, report
    assert "density" in report.parts


def test_a_model_in_single_precision():
    with pytensor.config.change_flags(floatX="float32"), pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), 2.0, observed=[4.1, 5.6, 3.2])
        mu = np.random.default_rng(0).normal(12.9 / 3.04, 2 / 3.04**0.5, SHAPE)
        report = check_draws({"mu": mu, "lp": stats.norm.logpdf(mu, 12.9 / 3.04, 2 / 3.04**0.5)}, model)
    assert report, report


def test_a_reparameterised_run_verifies_the_centred_model_and_a_stale_deterministic_fails():
    tree = NONCENTRED.twin.sample(random_state=0)
    report = check_draws(tree, SCHOOLS.twin)
    assert report, report
    assert "another model, with 'z'" in report.skipped[0]
    tree["posterior/theta"] = tree["posterior/theta"] + 0.5
    assert "'theta' are not what the model makes" in said(check_draws(tree, NONCENTRED.twin))


@pytest.fixture(scope="module")
def walled():
    """Too many coordinates for a twin, and each presses against a wall."""
    with pm.Model() as model:
        x = pm.Normal("x", shape=45, initval=np.ones(45))
        pm.Potential("wall", pt.switch(x > 0, 0.0, -np.inf))
    return model, np.abs(np.random.default_rng(0).normal(size=(4, 2500, 45)))


def test_without_a_twin_right_draws_pass_at_a_wall(walled):
    report = check_draws({"x": walled[1]}, walled[0])
    assert report, report
    assert "45 numbers, in 'x', are not Gaussian" in report.reference
    assert "Identities of the model's own density" in report.sensitivity


@pytest.mark.parametrize(
    ("change", "words"), [(lambda x: 1.15 * x, "standard errors"), (lambda x: x - 0.01, "density is 0")]
)
def test_and_wrong_ones_fail_there(walled, change, words):
    report = check_draws({"x": change(walled[1])}, walled[0])
    assert report.verdict == "fail"
    assert words in said(report)


def test_identities_alone_measure_an_error_and_reach_every_coordinate():
    with pm.Model() as model:
        pm.Logistic("x", shape=300)
    right = np.random.default_rng(0).logistic(size=(*SHAPE, 300))
    report = check_draws({"x": right}, model)
    assert report, report
    (untested, *_) = (
        set(report.table["quantity"])
        - set(report.table.query("statistic == 'spread'")["quantity"])
        - set(report.table.query("part == 'diagnostics'")["quantity"])
    )
    right[..., int(untested[2:-1])] += 0.2 * stats.logistic.std()
    failed = check_draws({"x": right}, model).table.query("not passed")
    assert list(failed["quantity"]) == [untested]
    assert failed["error"].item() == pytest.approx(0.2, abs=0.06)


def test_a_density_with_no_gradient():
    from pytensor.compile.ops import wrap_py

    box = wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])(lambda x: np.asarray(-(x**2) / 2))
    with pm.Model() as model:
        pm.Potential("box", box(pm.Flat("x")))
    draws = np.random.default_rng(0).normal(size=SHAPE)
    twin = twin_of(model)
    assert [check_draws({"x": factor * draws}, twin).verdict for factor in (1, 1.15)] == ["pass", "fail"]


def test_draws_of_an_improper_posterior_do_not_pass():
    with pm.Model() as model:
        pm.Potential("peak", pt.logaddexp(-(pm.Flat("x") ** 2) / 2, -40.0))
    report = check_draws({"x": np.random.default_rng(0).normal(size=SHAPE)}, model)
    assert report.verdict == "inconclusive"
    assert "improper" in said(report)


def test_labelled_draws_may_come_in_any_order_and_under_other_names():
    with pm.Model(coords={"k": list("abc")}) as model:
        pm.Normal("x", [0, 5, 10], dims="k")
    twin = twin_of(model)
    draws = twin.sample(random_state=0)["posterior/x"].isel(k=[2, 0, 1]).transpose("k", "draw", "chain")
    assert check_draws({"mine": draws}, twin, var_names={"x": "mine"})


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda d: {"weights": d["weights"]}, {}, "lack the model's 'variance'"),
        (lambda d: d | {"weights": d["weights"][..., :2]}, {}, r"needs \(chain, draw, …\): \(4, 20, 3\)"),
        (lambda d: d | {"variance": d["variance"] * np.nan}, {}, "'variance' is not finite"),
        (dict, {"var_names": {"w": "weights"}}, "var_names has the keys 'w'"),
        (dict, {"weights": np.ones(7)}, "one for each draw"),
        (dict, {"weights": -np.ones((4, 20))}, "log weights"),
        (dict, {"tolerance": -1}, "tolerance must be"),
        (dict, {"predictive": "y"}, "need an estimator"),
    ],
)
def test_bad_input(change, options, words):
    with pytest.raises(ValueError, match=words):
        check_draws(change(CONJUGATE.variables(CONJUGATE.exact_draws(20, random_state=0))), CONJUGATE.twin, **options)


def test_discrete_variables_and_other_references_are_refused():
    with pm.Model() as model:
        pm.Normal("x", pm.Poisson("k", 3))
    with pytest.raises(ValueError, match="'k' are discrete"):
        check_draws({}, model)
    with pytest.raises(ValueError, match=r"pm\.Model.*not a str"):
        twin_of("y ~ x")


@pytest.mark.parametrize(
    ("change", "verdict"), [(np.log, "fail"), (lambda v: np.where(v == v.min(), 0, v), "inconclusive")]
)
def test_draws_out_of_bounds_are_named(change, verdict):
    draws = CONJUGATE.variables(CONJUGATE.exact_draws(random_state=0))
    report = check_draws(draws | {"variance": change(draws["variance"])}, CONJUGATE.twin)
    assert report.verdict == verdict
    assert "draws of 'variance'" in said(report)


def test_an_ensembles_walkers_are_found_however_they_are_laid_out():
    chain = other_samplers.ensemble(CONJUGATE, seed=0, steps=2500)
    for layout in (chain.reshape(1, -1, 4), chain):
        assert_array_equal(np.concatenate(layout)[Order.of({"x": layout}).places], chain.swapaxes(0, 1))
    assert check_draws(CONJUGATE.variables(chain.reshape(1, -1, 4)), CONJUGATE.twin)
    chain[..., 1] += 0.3 * chain[..., 1].std()
    assert check_draws(CONJUGATE.variables(chain.reshape(1, -1, 4)), CONJUGATE.twin).verdict == "fail"


@pytest.mark.parametrize("correlation", [-0.8, 0.0, 0.99])
def test_ordinary_chains_keep_their_order(correlation):
    from scipy.signal import lfilter

    chains = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(*SHAPE, 3)), axis=1)
    chains[:, 1::7] = chains[:, ::7]  # Rejected moves.
    assert_array_equal(Order.of({"x": chains}).places.ravel(), np.arange(4000))


def test_importance_draws_pass_with_their_weights_or_resampled_and_fail_without():
    points, weights = other_samplers.importance_sample(CONJUGATE, seed=0, width=1.5)
    draws = CONJUGATE.variables(points[None])
    assert check_draws(draws, CONJUGATE.twin, weights=1e300 * weights)
    assert check_draws(draws, CONJUGATE.twin).verdict == "fail"
    for seed in range(5):
        report = check_draws(CONJUGATE.variables(other_samplers.resampled(CONJUGATE, seed, 4)), CONJUGATE.twin)
        assert report.verdict == "inconclusive"


@pytest.fixture(scope="module")
def ours():
    X, y = regression()
    sampled = MCMCRegressor(Gaussian(scale=100.0), random_state=0).fit(X, y)
    return {name: values.values for name, values in sampled.idata_["posterior"].data_vars.items()}, sampled


@pytest.mark.parametrize(
    ("tolerance", "verdict"), [(None, "fail"), (0.05, "fail"), (0.2, "inconclusive"), (0.35, "pass")]
)
@pytest.mark.parametrize("fault", ["shift", "spread"])
def test_a_tolerance(ours, fault, tolerance, verdict):
    for draws, reference in (ours, (CONJUGATE.variables(CONJUGATE.exact_draws(random_state=0)), CONJUGATE.twin)):
        changed = {}
        for name in {"weights", "intercept"} & set(draws):
            centre, sds = draws[name].mean(axis=(0, 1)), draws[name].std(axis=(0, 1))
            changed[name] = draws[name] + 0.2 * sds if fault == "shift" else centre + 0.8 * (draws[name] - centre)
        report = check_draws(draws | changed, reference, tolerance=tolerance)
        assert report.verdict == verdict, report


def test_our_own_estimator_needs_no_twin():
    X, y = regression()
    options = {"prior": "laplace", "intercept_prior": Gaussian(0, 1000)}
    with pytest.raises(ValueError, match="MCMCRegressor"):
        AnalyticRegressor(**options).fit(X, y)
    model = MCMCRegressor(**options, random_state=0).fit(X, y)
    assert check_draws(model.idata_, model)
    with pytest.raises(ValueError, match="tolerance needs an analytic twin"):
        check_draws(model.idata_, model, tolerance=0.1)


def test_bambis_twin_is_in_bambis_own_terms():
    """docs/pymc.md checks Bambi's own draws. Here its default priors, being weak, must give about least squares."""
    model = EXAMPLES["bambi_linear"]()
    twin = twin_of(model)
    table = model.data
    design = pd.get_dummies(table["kind"], drop_first=True, dtype=float).to_numpy()
    X = np.column_stack([np.ones(100), table[["year", "x"]], design, design * table[["x"]].to_numpy()])
    summary = twin.summary().loc[["Intercept", "year", "x", "kind[b]", "kind[c]", "x:kind[b]", "x:kind[c]"]]
    assert_allclose((summary["mean"] - np.linalg.lstsq(X, table["y"])[0]) / summary["sd"], 0, atol=0.1)
    tree = twin.sample(random_state=0)
    assert "mu" not in tree["posterior"]
    assert check_draws(tree, twin)
