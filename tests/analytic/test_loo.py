"""Leave-one-out where rows have leverage, against refits and against dense algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, Horseshoe, Laplace, LogNormal, SpikeAndSlab, StudentT
from bayestwin.analytic.data.rows import Rows
from bayestwin.analytic.loo import leave_one_out
from bayestwin.models import MCMCRegressor, TableRegressor

NATS = 0.3
PRIOR_DRAWS = 20_000


def by_prior_draws(y, covariances):
    """log p(y) − log p(the rest) for each row, where y ~ Normal(0, a covariance that is drawn from its prior)."""
    precision = np.linalg.inv(covariances)
    pull = precision @ y
    log_joint = -(pull @ y + np.linalg.slogdet(covariances).logabsdet) / 2
    own = np.einsum("dii->di", precision)
    given_the_rest = stats.norm.logpdf(pull / own, scale=own**-0.5)
    return special.logsumexp(log_joint) - special.logsumexp(log_joint[:, None] - given_the_rest, axis=0)


@pytest.mark.parametrize(
    ("family", "local", "df"),
    [
        (Laplace, lambda rng, shape: rng.exponential(2.0, shape), None),
        (Horseshoe, lambda rng, shape: rng.standard_cauchy(shape) ** 2, None),
        (lambda scale: SpikeAndSlab(scale=scale, inclusion=0.5), lambda rng, shape: rng.random(shape) < 0.5, None),
        (Laplace, lambda rng, shape: rng.exponential(2.0, shape), 4.0),
    ],
    ids=["laplace", "horseshoe", "spike-and-slab", "student"],
)
def test_wide_data_are_scored_as_by_refitting(family, local, df):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8, 12))
    y = X[:, :3] @ [2.0, -2.0, 1.0] + 0.3 * rng.standard_normal(8)
    options = {"noise": 0.3, "fit_intercept": False, "likelihood": StudentT(df) if df else "normal"}
    model = MCMCRegressor(family(scale=1.0), **options, chains=2, random_state=0).fit(X, y)
    found = leave_one_out(model.state_, Rows(X, y))

    weights = rng.gamma(df / 2, 2 / df, (PRIOR_DRAWS, 8)) if df else np.ones((PRIOR_DRAWS, 8))
    covariances = (X * local(rng, (PRIOR_DRAWS, 1, 12))) @ X.T + 0.3**2 * np.eye(8) / weights[:, None]
    assert not found.unreliable.any()
    assert found.elpd == pytest.approx(by_prior_draws(y, covariances).sum(), abs=NATS)


def test_studies_of_their_own_level_under_a_laplace_prior():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"study": list("abcdefghij"), "x": rng.standard_normal(10), "se": np.geomspace(0.03, 0.3, 10)})
    table["y"] = rng.normal(0.2 * table["x"], np.hypot(0.4, table["se"]))
    estimator = MCMCRegressor(Laplace(scale=0.3), noise=1.0, weight_kind="precision", draws=250, random_state=0)
    model = TableRegressor(estimator, "y ~ 0 + x + (1 | study)", group_scale=LogNormal(0.4, 0.5))
    precision = table["se"] ** -2
    model.fit(table, None, precision)
    rows = model.estimator_.observed_rows(*model.training_rows(table, None, precision))
    found = leave_one_out(model.estimator_.state_, rows)

    x, y, se = table[["x", "y", "se"]].to_numpy().T
    between = (0.4 * rng.lognormal(0, 0.5, (PRIOR_DRAWS, 1, 1))) ** 2
    slope = 0.3**2 * rng.exponential(2.0, (PRIOR_DRAWS, 1, 1))
    expected = by_prior_draws(y, slope * np.outer(x, x) + between * np.eye(10) + np.diag(se**2))
    assert found.elpd == pytest.approx(expected.sum(), abs=NATS)


@pytest.mark.parametrize("df", [1.0, 4.0, 60.0])
def test_a_far_row_with_leverage_under_student_noise(df):
    """The second row is an outlier, and the third has a count of 2. One weight is integrated by quadrature."""
    x, y, counts = np.array([9.0, 1.0, -1.0, 0.5]), np.array([3.0, 40.0, -1.0, 0.2]), np.array([1.0, 1.0, 2.0, 1.0])
    model = AnalyticRegressor(Gaussian(scale=2.0), noise=1.0, fit_intercept=False, likelihood=StudentT(df))
    found = leave_one_out(model.fit(x[:, None], y, counts).state_, Rows(x[:, None], y, counts))

    w = np.linspace(-15, 15, 30_001)
    pointwise = stats.t.logpdf(y - np.outer(w, x), df)
    log_joint = stats.norm.logpdf(w, scale=2.0) + pointwise @ counts
    without = np.exp(log_joint[:, None] - pointwise)
    expected = np.log(integrate.trapezoid(np.exp(log_joint), w) / integrate.trapezoid(without, w, axis=0))
    assert_allclose(found.log_density, expected, atol=NATS / 4)
    assert_allclose(found.pit, (without * stats.t.cdf(y - np.outer(w, x), df)).sum(0) / without.sum(0), atol=0.03)


def grouped():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.repeat(list("abcdef"), 4), "x": rng.standard_normal(24), "kind": "usual"})
    return table.assign(y=table["x"] + np.repeat(rng.standard_normal(6), 4) + rng.standard_normal(24))


def test_with_groups_a_flat_categorys_only_row_cannot_be_predicted():
    table = grouped()
    table.loc[5, "kind"] = "rare"
    found = TableRegressor(AnalyticRegressor("flat"), "y ~ x + kind + (1 | g)").fit(table).loo(table)
    assert found[5] == -np.inf
    assert np.isfinite(np.delete(found, 5)).all()


@pytest.mark.parametrize("outlier", [30.0, 3000.0])
def test_with_groups_a_gross_outlier_is_scored_as_by_refitting(outlier):
    table = grouped()
    table.loc[5, "y"] += outlier
    estimator = AnalyticRegressor(Gaussian(scale=2.0), noise=LogNormal(1.0, 1.0))
    model = TableRegressor(estimator, "y ~ 0 + x + (1 | g)", group_scale=LogNormal(1.0, 1.0))

    def log_evidence(rows):
        """On a plain grid of the logs of the two sds."""
        logs = np.arange(-6, 10, 0.05)
        same = rows["g"].to_numpy()[:, None] == rows["g"].to_numpy()
        squares, basis = np.linalg.eigh(4 * np.outer(rows["x"], rows["x"]) + np.exp(2 * logs)[:, None, None] * same)
        sds = np.sqrt(np.maximum(squares, 0) + np.exp(2 * logs)[:, None, None])
        log_likelihood = stats.norm.logpdf(rows["y"].to_numpy() @ basis, scale=sds).sum(axis=-1)
        return special.logsumexp(log_likelihood + np.add.outer(stats.norm.logpdf(logs), stats.norm.logpdf(logs)))

    expected = [log_evidence(table) - log_evidence(table.drop(row)) for row in (4, 5)]
    assert_allclose(model.fit(table).loo(table)[[4, 5]], expected, atol=1e-3)


@pytest.mark.parametrize("prior", ["flat", Gaussian(scale=1.0)], ids=str)
def test_a_sampling_weight_is_left_out_whole(prior):
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((30, 8)), rng.lognormal(0, 0.8, 30)
    y = X.sum(axis=1) + rng.standard_normal(30)
    found = AnalyticRegressor(prior, weight_kind="sampling").fit(X, y, weights).loo(X, y, weights)

    counts = weights * weights.sum() / (weights @ weights)
    refit = AnalyticRegressor(prior, weight_kind="counts")
    expected = [refit.fit(X, y, counts * (np.arange(30) != i)).predictive(X[[i]]).logpdf(y[i])[0] for i in range(30)]
    assert counts @ np.abs(found - expected) < NATS
