"""Yes-or-no, counts, censoring and structured noise, against brute force, dense algebra and scikit-learn."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from bayestwin.analytic import (
    AnalyticRegressor,
    Gaussian,
    ImproperPosteriorError,
    Laplace,
    log_density_score,
    rank_by_evidence,
)
from bayestwin.models import TableRegressor, load, save
from benchmarks import slips
from benchmarks.outcome_problems import DRAWN, FAULTS, Problem, drawn, verdict

pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
TABLE = drawn(0)


@cache
def solved(name):
    return DRAWN[name].model().fit(TABLE)


@pytest.mark.parametrize("name", DRAWN)
def test_the_default_fit_passes_and_is_saved_whole(name, tmp_path):
    model = DRAWN[name].sampled(TABLE, 0)
    report = model.check(TABLE)
    assert report.verdict == "pass", report
    save(model, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert loaded.get_params()["noise_by"] == DRAWN[name].noise_by
    assert_allclose(loaded.predict_interval(TABLE[:3]), model.predict_interval(TABLE[:3]))


def test_the_checks_jacobian_is_not_misled_by_two_steps_that_round_alike():
    assert verdict("survival", 6) == "pass"


def test_nuts_on_the_plain_model_samples_the_same_posterior():
    assert DRAWN["Poisson, with an offset"].sampled(TABLE, 0, sampler="nuts").check(TABLE).verdict == "pass"


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_fails(name):
    assert slips.verdict(FAULTS[name], 0) == "fail"


def _censored(line, table):
    y, below, above = table["clipped"].to_numpy(), stats.norm.logcdf(0, line), stats.norm.logsf(2, line)
    return np.select([y == 0, y == 2], [below, above], stats.norm.logpdf(y, line))


@pytest.mark.parametrize(
    ("problem", "noise", "log_density"),
    [
        (Problem("yes ~ x", "binomial"), None, lambda line, t: stats.bernoulli.logpmf(t["yes"], special.expit(line))),
        (
            Problem("count ~ x + offset(log(hours))", "poisson"),
            None,
            lambda line, t: stats.poisson.logpmf(t["count"], t["hours"].to_numpy() * np.exp(line)),
        ),
        (Problem("censored(clipped, lower=0, upper=2) ~ x"), 1.0, _censored),
    ],
)
def test_moments_evidence_and_leave_one_out_by_brute_force(problem, noise, log_density):
    table = TABLE[:15]
    prior = Gaussian(scale=1.5, relative_to_noise=False)
    model = problem.model(prior=prior, noise=noise, standardize=False).fit(table)
    axis = np.linspace(-5, 6, 221)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    by_row = log_density(grid[:, :1] + grid[:, 1:] * table["x"].to_numpy(), table)
    log_joint = by_row.sum(axis=1) + stats.norm.logpdf(grid[:, 1], 0, 1.5)
    mass = special.softmax(log_joint)
    mean, sd = mass @ grid, np.sqrt(mass @ (grid - mass @ grid) ** 2)
    stated, summary = model.accuracy_, model.summary()
    assert stated.error < 0.03
    assert_allclose(summary[["mean", "sd"]].T / sd, [mean / sd, [1, 1]], atol=stated.error)
    evidence = special.logsumexp(log_joint) + 2 * np.log(axis[1] - axis[0])
    assert_allclose(model.log_evidence_, evidence, atol=stated.log_evidence_error)
    assert_allclose(
        model.loo(table), special.logsumexp(log_joint) - special.logsumexp(log_joint - by_row.T, axis=1), atol=0.08
    )


def test_the_maps_are_scikit_learns_penalised_fits():
    X, options = TABLE[["x", "z", "hours"]].to_numpy(), {"tol": 1e-12, "max_iter": 100_000}
    for prior, likelihood, y, theirs in [
        (Gaussian(scale=0.5), "binomial", "yes", LogisticRegression(C=0.25, **options)),
        (Laplace(scale=0.2), "binomial", "yes", LogisticRegression(C=0.2, l1_ratio=1, solver="saga", **options)),
        (Gaussian(scale=0.1), "poisson", "count", PoissonRegressor(alpha=100 / len(X), **options)),
    ]:
        ours = AnalyticRegressor(prior, likelihood=likelihood, standardize=False).fit(X, TABLE[y])
        expected = theirs.fit(X, TABLE[y]).coef_.ravel()
        assert_allclose(ours.map_coef_, expected, atol=1e-5)
        assert list(ours.map_coef_ == 0) == list(expected == 0)


def test_gaps_and_forecasts_follow_the_dense_covariance():
    model = DRAWN["AR(1)"].model(prior="flat", noise="evidence").fit(TABLE)
    sd, rho = model.map_scales_["noise_sd"], model.map_scales_["noise_cor"]
    new = pd.DataFrame({"x": [0.5, 0.5, 0.5], "unit": [3, 3, 99], "visit": [10, 13, 10]})
    rows = pd.concat([TABLE, new])
    unit, visit, X = rows["unit"].to_numpy(), rows["visit"].to_numpy(), np.c_[np.ones(len(rows)), rows["x"]]
    K = sd**2 * np.equal.outer(unit, unit) * rho ** np.abs(np.subtract.outer(visit, visit))
    inverse, y = np.linalg.inv(K[:-3, :-3]), TABLE["drifting"].to_numpy()
    covariance = np.linalg.inv(X[:-3].T @ inverse @ X[:-3])
    weights, carried = covariance @ X[:-3].T @ inverse @ y, K[-3:, :-3] @ inverse
    left = X[-3:] - carried @ X[:-3]
    variance = np.diag(K[-3:, -3:] - carried @ K[:-3, -3:] + left @ covariance @ left.T)
    assert_allclose([model.map_intercept_, *model.map_coef_], weights)
    assert_allclose(model.predict(new, return_std=True), [left @ weights + carried @ y, np.sqrt(variance)], atol=0.003)


@pytest.mark.parametrize(
    "times",
    [
        lambda k: 1949 + (k / 12).round(3),
        lambda k: 7 * k + 3,
        lambda k: pd.date_range("2020-01-31", periods=10, freq="ME")[k],
        lambda k: pd.date_range("2020-03-25", periods=10, tz="Europe/Paris")[k],
    ],
)
def test_time_is_counted_in_its_own_steps(times):
    table = TABLE.assign(visit=times(TABLE["visit"].to_numpy()))
    assert_allclose(DRAWN["AR(1)"].model().fit(table).summary(), solved("AR(1)").summary())


def test_batches_give_the_whole_fit():
    """The second brings new units, and the prior of the first is fixed."""
    table, options = TABLE.sort_values("unit"), {"prior": "flat", "noise": "evidence"}
    model = DRAWN["AR(1)"].model(**options).partial_fit(table[:50]).partial_fit(table[50:])
    assert_allclose(model.map_coef_, DRAWN["AR(1)"].model(**options).fit(table).map_coef_, rtol=1e-6)


@pytest.mark.parametrize("pair", [("no", "Yes"), (False, True), (1, 2), ("alive", "dead")])
def test_a_two_valued_target_may_be_written_in_any_way(pair):
    y, expected = TABLE["yes"].map(dict(enumerate(pair))), solved("binomial")
    in_a_formula = DRAWN["binomial"].model().fit(TABLE.assign(yes=y))
    apart = TableRegressor(AnalyticRegressor(likelihood="binomial")).fit(TABLE[["x", "z"]], y.to_numpy())
    for model in (in_a_formula, apart):
        assert_allclose(model.summary(), expected.summary())
    assert_allclose(log_density_score(apart, TABLE[["x", "z"]], y), log_density_score(expected, TABLE))


def test_trials_are_their_rows_one_by_one():
    long = TABLE.loc[TABLE.index.repeat(TABLE["hits"] + TABLE["misses"])]
    long = long.assign(hit=long.groupby(level=0).cumcount() < long["hits"])
    counted = Problem("cbind(hits, misses) ~ x", "binomial").model().fit(TABLE)
    assert_allclose(counted.map_coef_, Problem("hit ~ x", "binomial").model().fit(long).map_coef_)


def test_effects_and_means_are_on_the_targets_scale():
    model = solved("Poisson, with an offset")
    at = {arm: model.predict(TABLE.assign(arm=arm)).mean() for arm in "abc"}
    assert_allclose(model.means(TABLE, "arm")["mean"], list(at.values()))
    effects = model.effects(TABLE)
    assert_allclose(effects.loc["arm[T.b]", "mean"], at["b"] - at["a"])
    assert_allclose(effects["ratio"], np.exp(model.summary()["median"][effects.index]))
    step = 1e-5
    higher, lower = (model.predict(TABLE.assign(x=TABLE["x"] + h)).mean() for h in (step, -step))
    assert_allclose(effects.loc["x", "mean"], (higher - lower) / (2 * step), rtol=1e-6)


def test_a_long_tables_effects_are_near_those_of_all_its_rows(monkeypatch):
    model, table = solved("binomial"), drawn(1, units=60)
    whole = model.effects(table)
    monkeypatch.setattr("bayestwin.models.tabular.mean_response.MOST_ROWS", 400)
    few, columns = model.effects(table), ["mean", "sd", "lower", "upper"]
    assert 0 < (few - whole)[columns].div(whole["sd"], axis=0).abs().max(axis=None) < 0.03


@pytest.mark.parametrize(
    ("name", "low", "high"), [("binomial", 0, 1), ("negative binomial", 0, np.inf), ("tobit", 0, 2)]
)
def test_intervals_stay_in_range(name, low, high):
    far = pd.DataFrame({"x": [-8.0, 0.0, 8.0], "z": 0.0})
    for noise in (True, False):
        limits = solved(name).predict_interval(far, noise=noise)
        assert low <= limits.min() < limits.max() <= high


def test_a_censored_row_is_scored_by_its_survival():
    model, row = solved("survival"), TABLE[~TABLE["died"]][:1]
    assert_allclose(log_density_score(model, row), np.log(model.predictive(row).sf(np.log(row["days"]))))


def test_evidences_of_probabilities_and_of_densities_are_not_ranked():
    with pytest.raises(ValueError, match="have a probability"):
        rank_by_evidence({"tobit": solved("tobit"), "plain": Problem("clipped ~ x + z").model().fit(TABLE)})


def test_separation_gets_a_finite_answer_or_a_reason():
    table = TABLE.assign(yes=TABLE["x"] > 0)
    assert 0 < DRAWN["binomial"].model().fit(table).summary().loc["x", "lower"] < 50
    with pytest.raises(ImproperPosteriorError, match="can separate"):
        DRAWN["binomial"].model(prior="flat").fit(table)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (Problem("count ~ x", "binomial"), r"'count' is \d+ at row \d+, and a binomial target must be 0 or 1"),
        (Problem("hours ~ x", "poisson"), rf"'hours' is [\d.]+ at row {TABLE.index[0]}, .* whole number"),
        (Problem("arm ~ x", "binomial"), r"has two values, but 'arm' has .* at row"),
        (Problem("cbind(hits, hits - 3) ~ x", "binomial"), r"-\d failures at row"),
        (Problem("cbind(hits, misses) ~ x"), "Use the binomial likelihood"),
        (Problem("censored(uneven, lower=0) ~ x"), "at row .* beyond its limits"),
        (Problem("censored(days, event=hits) ~ x"), "It must be 1 where the event"),
        (Problem("censored(days) ~ x"), "censored is written as in"),
        (Problem("censored(days, lower=3, upper=1) ~ x"), "lower below upper"),
        (Problem("drifting ~ x + ar(visit)"), "has a second value at row"),
        (Problem("drifting ~ x:ar(visit)"), "cannot be part of an interaction"),
        (Problem("count ~ x + ar(visit, unit)", "poisson"), "is for normal noise"),
        (Problem("uneven ~ x", "student", "arm"), "is for normal noise"),
        (Problem("censored(clipped, lower=0) ~ x", noise_by="arm"), "cannot go with noise_by"),
    ],
)
def test_what_makes_no_sense_is_refused(problem, message):
    with pytest.raises(ValueError, match=message):
        problem.model().fit(TABLE)


def test_new_rows_must_have_a_known_noise_level_and_a_whole_step():
    with pytest.raises(ValueError, match="whose noise sd was not learned"):
        Problem("uneven ~ x", noise_by="arm").model().fit(TABLE).predict(TABLE.assign(arm="d"))
    with pytest.raises(ValueError, match="no whole number of steps of 1"):
        solved("AR(1)").predict(TABLE.assign(visit=10.5))
