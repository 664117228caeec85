import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning, Gaussian, HalfNormal, Laplace, density
from bayestwin.analytic.plan import ACCELERATORS
from bayestwin.models import MCMCRegressor, calibrate, check_draws
from benchmarks import bugs, faults
from benchmarks.problems import correlated
from support import regression

X, Y = regression()

CAUSES = {
    "one weight shifted by 0.15 sd": r"mean of 'x\d' is 0\.1\d posterior sd too.*one parameter is displaced",
    "all weights 10% too wide": "too wide.*too uncertain",
    "all weights 10% too narrow": "too narrow.*too certain",
    "correlations lost, marginals intact": "correlations are not",
    "a missing Jacobian": "'prior_scale'.*missing Jacobian",
    "the likelihood counted twice": "too narrow|too high|too low",
    "one row dropped from the summary": "row is missing",
    "a predictive without its noise": "lack their noise",
    "one stuck chain": "chain is stuck",
}


@pytest.mark.parametrize("name", faults.FAULTS)
@pytest.mark.parametrize("family", [Gaussian, Laplace])
def test_each_planted_fault_is_caught_and_explained(name, family):
    report = faults.FAULTS[name](family, 10, 0)
    assert report.verdict == "fail"
    assert not report
    assert pd.Series([" ".join(report.reasons)]).str.contains(CAUSES.get(name, "another model")).item(), report


@pytest.mark.parametrize("name", bugs.BUGS)
def test_each_bug_in_code_that_the_twins_share_fails_the_check(name):
    bug = bugs.BUGS[name]
    report = bugs.checked(bug, bug.families[0], 0)
    assert report.verdict == "fail"
    assert (
        pd.Series([report.reasons[-1]])
        .str.contains("not the stated one|summaries and predictions|from the summary")
        .item()
    ), report


@pytest.fixture(scope="module")
def model():
    return MCMCRegressor("gaussian", random_state=0).fit(pd.DataFrame(X, columns=list("abcd")), Y)


@pytest.fixture
def draws(model):
    return {name: values.values.copy() for name, values in model.idata_["posterior"].data_vars.items()}


def test_a_pass_states_its_sensitivity_and_what_it_skipped(model):
    report = model.check()
    assert report.verdict == "pass"
    assert report
    assert report.table["passed"].all()
    assert 0.08 < report.detectable_shift < 0.15
    assert f"shift of {report.detectable_shift:.2f} posterior sd" in str(report)
    assert "Not run: the density and the MAP on the real rows" in str(report)
    assert model.check(pd.DataFrame(X, columns=list("abcd")), Y).skipped == []


def failed(model):
    table = model.check(X, Y).table
    return set(table.loc[~table["passed"], ["part", "quantity"]].itertuples(index=False, name=None))


def test_the_density_part_sees_a_jacobian_that_the_analytic_model_lacks(monkeypatch):
    right = density.log_prior
    monkeypatch.setattr(density, "log_prior", lambda model, draws: right(model, draws) + 0.01 * np.log(draws.noise_sd))
    assert failed(MCMCRegressor(random_state=0).fit(X, Y)) == {("density", "the analytic model")}


def test_the_map_part_sees_a_slightly_wrong_lasso(monkeypatch):
    right = ACCELERATORS["laplace"]
    wrong = right._replace(peak=lambda spectrum, prior, noise, scale: right.peak(spectrum, prior, noise, 1.01 * scale))
    monkeypatch.setitem(ACCELERATORS, "laplace", wrong)
    assert failed(MCMCRegressor("laplace", random_state=0).fit(X, Y)) == {("MAP", "mode")}


def test_the_check_reads_the_draws_that_arviz_sees():
    model = MCMCRegressor(random_state=0).fit(X, Y)
    model.idata_["posterior"]["noise_sd"].values[:] *= 1.05
    assert ("posterior", "noise_sd") in failed(model)


def test_short_chains_warn_and_are_inconclusive():
    with pytest.warns(BayestwinWarning) as caught:
        report = MCMCRegressor(draws=40, random_state=0).fit(X, Y).check()
    assert any("independent ones" in str(warning.message) for warning in caught)
    assert report.verdict == "inconclusive"
    assert not report
    assert "too few to reveal a shift" in report.reasons[-1]


def test_divergences_make_right_draws_inconclusive(model):
    tree = model.idata_.copy(deep=True)
    tree["sample_stats"]["diverging"].values[0, :3] = True
    report = check_draws(tree, model.twin_)
    assert report.verdict == "inconclusive"
    assert "3 draws ended in a divergence" in report.reasons[0]


def test_anyones_names_orders_and_predictive(model, draws):
    twin, new = model.twin_, pd.DataFrame(X[:3], columns=list("abcd"))
    theirs = {name: draws["weights"][..., j] for j, name in enumerate("abcd")} | {
        "sigma": draws["noise_sd"],
        "tau": draws["prior_scale"],
    }
    names = {"weights": list("abcd"), "noise_sd": "sigma", "prior_scale": "tau"}
    noise = draws["noise_sd"][..., None] * np.random.default_rng(0).standard_normal((4, 1000, 3))
    predictive = draws["intercept"][..., None] + draws["weights"] @ X[:3].T + noise
    report = check_draws(
        theirs | {"intercept": draws["intercept"]}, twin, var_names=names, predictive=predictive, X=new
    )
    assert report.verdict == "pass"
    assert "predictive" in report.parts

    reordered = model.idata_["posterior"].to_dataset().isel(feature=[2, 0, 3, 1]).transpose("feature", "draw", "chain")
    assert check_draws(xr.DataTree.from_dict({"posterior": reordered}), twin).verdict == "pass"
    assert (
        check_draws({name: values.reshape(1, 4000, *values.shape[2:]) for name, values in draws.items()}, twin).verdict
        == "pass"
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.pop("noise_sd"), "no variable 'noise_sd'"),
        (lambda d: d.update(weights=d["weights"][..., :3]), r"needs \(chain, draw, 4\)"),
        (lambda d: d.update(intercept=d["intercept"].ravel()), r"must be \(chain, draw"),
        (lambda d: d.update(intercept=d["intercept"][:2]), "4 chains of 1000 draws"),
        (lambda d: d["weights"].__setitem__((1, 5, 0), np.nan), "not finite .* chain 1, draw 5"),
        (lambda d: d.update(prior_scale=np.log(d["prior_scale"])), "not its log"),
    ],
)
def test_unusable_draws_are_named(model, draws, change, message):
    change(draws)
    with pytest.raises(ValueError, match=message):
        check_draws(draws, model.twin_)


def test_score_identities_carry_the_verdict_for_an_approximate_reference():
    wide = correlated(15, 260)
    model = MCMCRegressor(Laplace(scale=0.1), noise=1.0, random_state=0).fit(*wide)
    report = model.check(*wide)
    assert report.verdict == "pass"
    assert "score identities carry the verdict" in report.sensitivity
    assert "posterior" not in report.parts
    draws = {name: values.values.copy() for name, values in model.idata_["posterior"].data_vars.items()}
    draws["weights"] = faults.shifted(draws["weights"], np.random.default_rng(0), 1.5 * report.detectable_shift)
    assert check_draws(draws, model.twin_).verdict == "fail"

    unsure = MCMCRegressor(Laplace(scale=0.1), noise=HalfNormal(1), random_state=0).fit(*wide).check()
    assert unsure.verdict == "inconclusive"
    assert "two modes" in " ".join(unsure.reasons)


DESIGN = correlated(20, 5)[0]


@pytest.mark.parametrize("family", [Gaussian, Laplace])
def test_calibration_passes(family):
    model = faults.calibrated(MCMCRegressor, family, draws=200, chains=2).set_params(fit_intercept=True)
    result = calibrate(model, DESIGN, 150, random_state=0)
    assert result.verdict == "pass", result
    assert [ax.get_title() for ax in result.plot().axes].count("log likelihood") == 1


def test_only_the_log_likelihood_exposes_a_model_that_ignores_its_data():
    table = calibrate(
        faults.calibrated(faults.IgnoresItsData, Gaussian, draws=200, chains=2), DESIGN, 100, random_state=0
    ).table
    assert list(table.index[~table["passed"]]) == ["log likelihood"]


@pytest.mark.parametrize(
    "options", [{}, {"prior": "flat", "noise": 1.0}, {"prior": Gaussian(scale="evidence"), "noise": 1.0}]
)
def test_calibration_needs_proper_priors(options):
    with pytest.raises(ValueError, match="must be proper"):
        calibrate(AnalyticRegressor(**options), DESIGN)
