"""A Gaussian prior on the intercept, against dense algebra on a column of ones."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.base import clone

from bayestwin.analytic import (
    AnalyticRegressor,
    Flat,
    Gaussian,
    HalfCauchy,
    HalfNormal,
    ImproperPosteriorError,
    InverseGamma,
    Laplace,
    LogNormal,
    defaults,
    rank_by_evidence,
)
from bayestwin.analytic.regression import Regression
from bayestwin.models import MCMCRegressor, TableRegressor, calibrate, check_draws, load, save
from support import dense_log_evidence, dense_posterior, homes, regression, run, scale_log_density

X, y = regression(25, 3)
PRIOR = Gaussian(100.0, 50.0)
NOISE = InverseGamma(3, 2e5)
RIDGE = Gaussian(1.0, 0.05, relative_to_noise=True)
"""Beside ``NOISE`` and a flat intercept, σ would integrate out."""


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def dense(X, y, prior, noise_sd):
    """The mean, covariance and log evidence under ``RIDGE``."""
    mean = np.append(prior.mean, np.full(X.shape[1], RIDGE.mean))
    cov = np.diag(np.append(prior.scale, np.full(X.shape[1], RIDGE.scale * noise_sd)) ** 2)
    given = with_ones(X), y, mean, cov, noise_sd, False
    return *dense_posterior(*given), dense_log_evidence(*given)


@pytest.fixture(scope="module")
def sampled():
    prior = Gaussian(scale=LogNormal(0.5, 0.5))
    return MCMCRegressor(prior, noise=NOISE, intercept_prior=PRIOR, draws=500, random_state=0).fit(X, y)


@pytest.mark.parametrize(("shape", "prior"), [((25, 3), PRIOR), ((8, 12), PRIOR), ((25, 3), Gaussian(100.0, 1e-6))])
def test_at_a_known_noise_it_is_the_dense_posterior(shape, prior):
    X, y = regression(*shape)
    model = AnalyticRegressor(RIDGE, noise=300.0, intercept_prior=prior).fit(X, y)
    mean, cov, log_evidence = dense(X, y, prior, 300.0)
    sd = np.sqrt(cov.diagonal())
    assert_allclose((model.posterior_.mean - mean) / sd, 0, atol=1e-5)
    assert_allclose((np.append(model.map_intercept_, model.map_coef_) - mean) / sd, 0, atol=1e-5)
    assert_allclose((model.posterior_.cov - cov) / np.outer(sd, sd), 0, atol=1e-7)
    assert_allclose((model.summary()["upper"] - mean) / sd, stats.norm.ppf(0.975), atol=1e-5)
    assert_allclose(model.log_evidence_, log_evidence, rtol=1e-10)
    assert_allclose(model.loo(X, y)[0], log_evidence - dense(X[1:], y[1:], prior, 300.0)[2], rtol=1e-8)


@pytest.mark.parametrize("prior", [PRIOR, Gaussian(2e4, 1400.0)], ids=["near", "two modes"])
def test_a_learned_noise_is_integrated_over(prior):
    centred = X - X.mean(axis=0) * (prior is not PRIOR)
    model = AnalyticRegressor(RIDGE, noise=NOISE, intercept_prior=prior).fit(centred, y)
    log_sds, step = np.linspace(4, 12, 161, retstep=True)
    means, covs, log_mass = map(np.array, zip(*(dense(centred, y, prior, sd) for sd in np.exp(log_sds)), strict=True))
    log_mass += scale_log_density(NOISE, np.exp(log_sds)) + log_sds + np.log(step)
    mass = special.softmax(log_mass)
    variance = mass @ (covs.diagonal(axis1=1, axis2=2) + (means - mass @ means) ** 2)
    assert_allclose(model.log_evidence_, special.logsumexp(log_mass), rtol=1e-9)
    assert_allclose(model.summary()["mean"], np.append(mass @ means, mass @ np.exp(log_sds)), rtol=1e-7)
    assert_allclose(model.summary()["sd"][:-1] ** 2, variance, rtol=1e-7)


def test_beside_group_effects_and_precisions_it_is_the_dense_posterior():
    table = homes(18)
    precision = np.linspace(0.5, 2, 18)
    estimator = AnalyticRegressor(Gaussian(scale=2.0), noise=10.0, intercept_prior=PRIOR, weight_kind="precision")
    model = TableRegressor(estimator, "price ~ area + (1 | town)", group_scale=20.0).fit(table, None, precision)
    root = np.sqrt(precision)
    design = root[:, None] * with_ones(np.column_stack([table["area"], pd.get_dummies(table["town"])]))
    given = design, root * table["price"], [100.0, 0, 0, 0, 0], np.diag([50.0, 2, 20, 20, 20]) ** 2, 10.0, False
    mean, cov = dense_posterior(*given)
    assert_allclose(model.posterior_.mean, mean[:2], rtol=1e-9)
    assert_allclose(model.posterior_.cov, cov[:2, :2], rtol=1e-9)
    assert_allclose(model.log_evidence_, dense_log_evidence(*given) + np.log(root).sum(), rtol=1e-10)


@pytest.mark.parametrize("prior", [Gaussian(3.0, 0.2), Gaussian(100.0, 5.0)], ids=["near", "contradicted"])
def test_under_student_noise_it_is_the_double_integral(prior):
    y = np.random.default_rng(0).standard_t(4, 12) + 2
    estimator = AnalyticRegressor(likelihood="student", intercept_prior=prior)
    model = TableRegressor(estimator, "y ~ 1").fit(pd.DataFrame({"y": y}))
    a = np.linspace(prior.mean - 12 * prior.scale, prior.mean + 8 * prior.scale, 201)[:, None]
    log_sd = np.linspace(-3, 8, 201)
    log_mass = stats.t.logpdf(y, 4, a[..., None], np.exp(log_sd)[:, None]).sum(axis=2)
    log_mass += stats.norm.logpdf(a, prior.mean, prior.scale) + np.log(np.ptp(a) * np.ptp(log_sd) / 200**2)
    accuracy, intercept = model.accuracy_, model.summary().loc["intercept"]
    assert abs(intercept["mean"] - (special.softmax(log_mass) * a).sum()) < accuracy.error * intercept["sd"] < 0.1
    assert abs(model.log_evidence_ - special.logsumexp(log_mass)) < accuracy.log_evidence_error


@pytest.mark.parametrize("name", ["arK-arK", "kilpisjarvi_mod-kilpisjarvi"])
def test_posteriordb(reference, name):
    stan = json.loads((reference / "posteriordb" / "reference.json").read_text(encoding="utf-8"))[name]["parameters"]
    table = pd.read_csv(reference / "posteriordb" / f"{name}.csv")
    model = AnalyticRegressor(Gaussian(scale=10.0), noise=HalfCauchy(2.5), intercept_prior=Gaussian(0.0, 10.0))
    if name != "arK-arK":
        model.set_params(prior__scale=1 / 30, noise=Flat(), intercept_prior=Gaussian(9.31290322580645, 100.0))
    ours = model.fit(table.drop(columns="y"), table["y"]).summary().rename({"noise_sd": "sigma"})
    theirs = pd.DataFrame(stan).T
    for statistic in ("mean", "sd"):
        assert ((ours[statistic] - theirs[statistic]).abs() < 4 * theirs[f"mcse_{statistic}"]).all()


def test_updating_counts_the_prior_once_and_never_discounts_it():
    model = AnalyticRegressor(RIDGE, noise=NOISE, intercept_prior=PRIOR, weight_kind="counts")
    whole = clone(model).fit(X, y, np.repeat([0.5, 1.0], [10, 15]))
    model.partial_fit(X[:10], y[:10]).partial_fit(X[10:], y[10:], discount=0.5)
    assert_allclose(model.summary(), whole.summary(), rtol=1e-6)
    assert model.prior_.intercept_prior == (100.0, 50.0)


def test_it_counts_as_a_row_toward_the_moments():
    """With one row to spare, σ has a tail of σ⁻², which the prior makes σ⁻³. The intercept keeps the prior's tails."""
    few = X[:3, :1], y[:3]
    table = AnalyticRegressor("flat", intercept_prior=PRIOR).fit(*few).summary()
    assert np.isfinite(table["mean"]).all()
    assert list(np.isfinite(table["sd"])) == [True, False, False]
    assert 0 < table.loc["intercept", "sd"] < 2 * PRIOR.scale
    with pytest.raises(ImproperPosteriorError, match="without the help of the intercept's prior"):
        AnalyticRegressor("flat", intercept_prior=PRIOR).fit(with_ones(X), y)


def test_it_predicts_a_row_that_alone_would_determine_the_intercept():
    alone = np.arange(25.0)[:, None] > 0
    model = AnalyticRegressor("flat", noise=300.0, intercept_prior=PRIOR).fit(alone, y)
    assert_allclose(model.loo(alone, y)[0], stats.norm.logpdf(y[0], 100, np.hypot(50, 300)))


def test_evidences_are_comparable_only_where_the_intercepts_are_proper_or_flat_alike():
    def fit(**options):
        return AnalyticRegressor(RIDGE, noise=300.0, **options).fit(X, y)

    assert len(rank_by_evidence({"proper": fit(intercept_prior=PRIOR), "none": fit(fit_intercept=False)})) == 2
    with pytest.raises(ValueError, match="the flat intercept"):
        rank_by_evidence({"proper": fit(intercept_prior=PRIOR), "flat": fit()})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"intercept_prior": Laplace(0, 1)}, r"cannot be Laplace.*Pass Gaussian\(mean, scale\)"),
        ({"intercept_prior": "gaussian"}, "cannot be 'gaussian'"),
        ({"intercept_prior": Gaussian()}, "one known number, and not None"),
        ({"intercept_prior": Gaussian(0, HalfNormal(1))}, "one known number, and not HalfNormal"),
        ({"intercept_prior": Gaussian(cov=[[1.0]])}, "not a covariance"),
        ({"intercept_prior": Gaussian([0, 1], 1)}, "mean of intercept_prior must be one number"),
        ({"intercept_prior": Gaussian(0, 1, relative_to_noise=True)}, "relative to the noise"),
        ({"intercept_prior": Gaussian(0, 1e-20)}, "subtract it from y"),
        ({"intercept_prior": Gaussian(0, 1e200)}, "Leave it flat"),
        ({"intercept_prior": PRIOR, "fit_intercept": False}, "no intercept. Leave the prior out"),
        ({"intercept_prior": PRIOR, "prior": "laplace"}, "beside a prior on the intercept. Use MCMCRegressor"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        AnalyticRegressor(**options).fit(X, y)


def test_the_check_passes_and_tells_the_draws_from_those_of_a_flat_intercept(sampled):
    assert sampled.check(X, y).verdict == "pass"
    flat = AnalyticRegressor(sampled.prior, noise=NOISE).fit(X, y)
    assert check_draws(sampled.idata_, flat).verdict == "fail"


@pytest.mark.parametrize(("prior", "likelihood"), [("laplace", "normal"), ("spike-and-slab", "student")])
@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_the_sweep_takes_it_beside_other_priors(prior, likelihood):
    options = {"likelihood": likelihood, "draws": 80, "tune": 30, "random_state": 0}
    assert MCMCRegressor(prior, intercept_prior=PRIOR, **options).fit(X, y).check(X, y).verdict != "fail"


@pytest.mark.parametrize("fault", ["dropped", "centred"])
def test_the_check_fails_a_wrong_prior_on_the_analytic_side(fault, monkeypatch):
    """The twin and the sampler agree on the wrong model, so only the plain one can tell."""
    if fault == "dropped":
        monkeypatch.setattr(defaults, "_intercept_prior", lambda arguments: None)
    else:
        right = Regression.intercept_row.func

        def at_the_means(self):
            rows = np.eye(1, self.size)
            constant, slopes = self.slopes(rows)
            return right(self)._replace(of_theta=rows[0], slopes=slopes[0], target=PRIOR.mean - constant[0])

        monkeypatch.setattr(Regression, "intercept_row", property(at_the_means))
    model = MCMCRegressor(RIDGE, noise=300.0, intercept_prior=PRIOR, draws=250, random_state=0).fit(X, y)
    table = model.check(X, y).table
    assert "density" in set(table.loc[~table["passed"], "part"])


def test_prior_draws_are_whole(sampled):
    tree = sampled.to_arviz(X, y, groups=["prior", "prior_predictive", "log_prior"])
    prior = tree["prior"].to_dataset().isel(chain=0)
    assert tree["prior"].attrs["taken_from_posterior"] == tree["prior_predictive"].attrs["taken_from_posterior"] == ""
    assert stats.kstest(prior["intercept"], stats.norm(100, 50).cdf).pvalue > 1e-4
    line = prior["intercept"].values + prior["weights"].values @ X[0]
    noise = (tree["prior_predictive"]["y"].values[0, :, 0] - line) / prior["noise_sd"].values
    assert stats.kstest(noise, "norm").pvalue > 1e-4
    assert_allclose(tree["log_prior"]["intercept"], stats.norm.logpdf(tree["posterior"]["intercept"], 100, 50))


def test_calibration_draws_the_intercept_from_its_prior():
    model = AnalyticRegressor(RIDGE, noise=300.0, intercept_prior=PRIOR)
    assert calibrate(model, X[:8], simulations=50, random_state=0, progress=False)


def test_it_is_saved(sampled, tmp_path):
    save(sampled, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert loaded.intercept_prior == PRIOR
    assert str(loaded.prior_).endswith("intercept    Gaussian(mean = 100, scale = 50)")
    assert_allclose(loaded.twin_.intercept_, sampled.twin_.intercept_)


def test_the_command(tmp_path):
    homes(30).to_csv(tmp_path / "homes.csv", index=False)
    fit = "fit", tmp_path / "homes.csv", "--method", "analytic", "--intercept-prior"
    found = json.loads(run(*fit, "Gaussian(-5, 2)", "--formula", "price ~ area", "--json").stdout)["summary"]
    expected = TableRegressor(AnalyticRegressor(intercept_prior=Gaussian(-5, 2)), "price ~ area").fit(homes(30))
    assert_allclose(found["intercept"]["mean"], expected.intercept_)
    assert "a positive sd" in run(*fit, "Gaussian(0)", "--target", "price", status=2).stderr
    assert "no intercept" in run(*fit, "Gaussian(0, 1)", "--formula", "price ~ 0 + area", status=2).stderr
