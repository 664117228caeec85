"""What must hold of any fit, over random shapes, units, weights, collinearity and priors.

The examples are the same on every run. BAYESTWIN_EXAMPLES=20 runs twenty times as many.
"""

import os
import warnings
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from bayestwin.analytic import (
    AnalyticRegressor,
    BayestwinWarning,
    Gaussian,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Laplace,
    LogNormal,
)
from bayestwin.analytic.regression import LeastSquares
from support import condition

EPSILON = np.finfo(float).eps
LEVELS = np.array([1e-6, 0.025, 0.3, 0.5, 0.975])[:, None]
families = pytest.mark.parametrize("family", [Gaussian, Laplace])


def examples(count):
    return settings(
        max_examples=count * int(os.environ.get("BAYESTWIN_EXAMPLES", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # Shrinking would take minutes, and a failure prints its few numbers anyway.
        suppress_health_check=[HealthCheck.too_slow],
    )


class Problem(NamedTuple):
    seed: int
    rows: int
    width: int
    independence: float
    """1 less the correlation between the columns."""
    unit: float
    """The noise sd."""
    signal: float
    count: float
    scale: str
    noise: str
    intercept: bool

    def data(self):
        rng = np.random.default_rng(self.seed)
        own, shared = rng.standard_normal((self.rows, self.width)), rng.standard_normal((self.rows, 1))
        Z = np.sqrt(self.independence) * own + np.sqrt(1 - self.independence) * shared
        y = self.unit * (self.signal * Z @ rng.standard_normal(self.width) + rng.standard_normal(self.rows))
        X = Z * 10 ** rng.uniform(-3, 3, self.width)
        if self.width >= self.rows:  # Repeats of rows that can be fitted exactly would say that there is no noise.
            return X, y, np.ones(self.rows)
        return X, y, self.count * rng.integers(1, 4, self.rows)

    def estimator(self, family):
        prior = {
            "default": family(),
            "fixed": family(scale=self.unit),
            "relative": family(scale=2.0, relative_to_noise=True),
            "absolute": family(scale=LogNormal(self.unit, 1.0), relative_to_noise=False),
            "heavy": family(scale=HalfCauchy(1.0)),
        }[self.scale]
        noise = {
            "default": None,
            "known": self.unit,
            "half-normal": HalfNormal(self.unit),
            "inverse-gamma": InverseGamma(3, self.unit**2),
        }[self.noise]
        return AnalyticRegressor(
            prior, noise=noise, fit_intercept=self.intercept, standardize=True, weight_kind="counts"
        )

    def fit(self, family):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BayestwinWarning)
            return self.estimator(family).fit(*self.data())


def problems(**choices):
    defaults = {
        "seed": st.integers(0, 2**16),
        "rows": st.sampled_from([12, 9, 40, 200]),
        "width": st.sampled_from([3, 1, 2, 6]),
        "independence": st.sampled_from([0.5, 1.0, 1e-2, 1e-6, 1e-11]),
        "unit": st.sampled_from([300.0, 1e-30, 1e-6, 1e9, 1e40]),
        "signal": st.sampled_from([1.0, 0.0, 30.0, 1e4]),
        "count": st.sampled_from([1.0, 2.5, 1e4, 1e11]),
        "scale": st.sampled_from(["default", "fixed", "relative", "absolute", "heavy"]),
        "noise": st.sampled_from(["default", "known", "half-normal", "inverse-gamma"]),
        "intercept": st.booleans(),
    }
    return st.builds(Problem, **defaults | choices)


wide_problems = problems(rows=st.sampled_from([5, 9]), width=st.sampled_from([9, 14]))


def distributions(model, X):
    posterior = model.posterior_
    return [
        posterior.marginals(),
        *map(posterior.marginal, model.prior_.hyperpriors),
        model.predictive(X[:2]),
        model.predictive(X[:2], noise=False),
    ]


def rounding(distribution):
    """The gap between floats, in units of the distribution's width."""
    lower, upper = distribution.interval(0.5)
    return EPSILON * np.abs(upper) / (upper - lower)


def assert_coherent(problem, family):
    model = problem.fit(family)
    components = model.posterior_.components
    assert abs((components.nodes.mass.sum() if family is Gaussian else components.mass.sum()) - 1) < 1e-14
    for distribution in distributions(model, problem.data()[0]):
        error = np.abs(distribution.cdf(distribution.ppf(LEVELS)) - LEVELS)
        assert (error < 1e-8 + 100 * rounding(distribution)).all()


@examples(60)
@given(problems() | wide_problems)
def test_masses_sum_to_one_and_quantiles_invert_under_a_gaussian_prior(problem):
    assert_coherent(problem, Gaussian)


@examples(12)
@given(problems())
def test_masses_sum_to_one_and_quantiles_invert_under_a_laplace_prior(problem):
    assert_coherent(problem, Laplace)


@families
@examples(10)
@given(problems(rows=st.sampled_from([40, 200]), scale=st.sampled_from(["default", "fixed", "relative"])))
def test_moments_and_quantiles_agree_with_draws(family, problem):
    model = problem.fit(family)
    count = 4000
    for distribution in distributions(model, problem.data()[0]):
        draws = distribution.rvs(count, random_state=problem.seed)
        stated = model.accuracy_.quantile_error + 100 * rounding(distribution)
        below = (draws <= distribution.ppf(0.3)).mean(axis=0)
        assert (np.abs(below - 0.3) < 5 * np.sqrt(0.3 * 0.7 / count) + stated).all()
        z = (draws - distribution.mean()) / distribution.std()
        assert (np.abs(z.mean(axis=0)) < 5 / np.sqrt(count) + stated).all()
        # The variance of draws has a usable standard error only where the tails are light.
        if not model.prior_.hyperpriors.keys() - {"noise_sd"}:
            assert (np.abs((z**2).mean(axis=0) - 1) < 5 * (z**2).std(axis=0) / np.sqrt(count) + stated).all()


@families
@examples(8)
@given(problems(independence=st.sampled_from([0.5, 1.0, 1e-2, 1e-6])), st.integers(2, 9))
def test_any_batching_gives_one_fit(family, problem, batches):
    X, y, counts = problem.data()
    whole, streamed = problem.fit(family), problem.estimator(family)
    for rows in np.array_split(np.random.default_rng(problem.seed).permutation(len(y)), batches):
        streamed.partial_fit(X[rows], y[rows], counts[rows])
    ours, theirs = streamed.posterior_.marginals(), whole.posterior_.marginals()
    lower, upper = theirs.interval(0.68)
    # Rounding moves a fit by ε × the size of y, which the count of rows makes large beside an sd.
    allowed = 1e-8 + 2 * whole.accuracy_.quantile_error + 1e3 * EPSILON * np.sqrt(counts @ y**2) / problem.unit
    assert (np.abs(ours.ppf(LEVELS[1:]) - theirs.ppf(LEVELS[1:])) < allowed * (upper - lower)).all()


def dense_rows(problem):
    """Standardised columns, after any intercept, and what each was divided by."""
    X, y, counts = problem.data()
    centre = np.average(X, axis=0, weights=counts) if problem.intercept else 0.0
    sizes = np.sqrt(np.average((X - centre) ** 2, axis=0, weights=counts))
    design = np.column_stack([np.ones(len(y)), (X - centre) / sizes]) if problem.intercept else X / sizes
    return LeastSquares(np.sqrt(counts)[:, None] * design, np.sqrt(counts) * y, counts.sum()), sizes


def assert_within_stated_error(model, name, mean, sd, quantiles, slack):
    row, accuracy = model.summary().loc[name], model.accuracy_
    assert np.abs(row[["mean", "sd"]] - [mean, sd]).max() <= (accuracy.error + slack) * sd
    assert np.abs(row[["lower", "median", "upper"]] - quantiles).max() <= (accuracy.quantile_error + slack) * sd


MODERATE = {
    "independence": st.sampled_from([0.5, 1.0, 1e-2, 1e-4]),
    "signal": st.sampled_from([1.0, 0.0, 30.0]),
    "count": st.sampled_from([1.0, 2.5, 100.0]),
    "noise": st.just("known"),
}
"""Where a dense formula, which squares the condition number, is still good to 1e-7 sd."""


@examples(20)
@given(problems(**MODERATE, scale=st.just("absolute")))
def test_the_stated_error_covers_a_dense_sum_over_the_scale(problem):
    data, sizes = dense_rows(problem)
    flat = [np.inf] if problem.intercept else []
    logs = np.arange(-9, 14, 0.05)
    nodes = [
        condition(data, problem.unit, np.zeros(data.X.shape[1]), np.append(flat, np.full(problem.width, t**2)))
        for t in problem.unit * np.exp(logs)
    ]
    log_mass = stats.norm.logpdf(logs) + np.log(0.05) + [node.log_evidence for node in nodes]
    mass = special.softmax(log_mass)
    means = np.array([node.mean[-1] for node in nodes]) / sizes[-1]
    sds = np.sqrt([node.covariance[-1, -1] for node in nodes]) / sizes[-1]
    mean = mass @ means
    sd = np.sqrt(mass @ (sds**2 + (means - mean) ** 2))
    quantiles = [
        mean + sd * optimize.brentq(lambda z, q=q: mass @ special.ndtr((mean + sd * z - means) / sds) - q, -9, 9)
        for q in (0.025, 0.5, 0.975)
    ]

    model = problem.fit(Gaussian)
    assert_within_stated_error(model, f"x{problem.width - 1}", mean, sd, quantiles, slack=1e-7)
    slack = 1e-7 + 100 * EPSILON * abs(model.log_evidence_)
    assert abs(model.log_evidence_ - special.logsumexp(log_mass)) <= model.accuracy_.log_evidence_error + slack


@examples(12)
@given(problems(**MODERATE, scale=st.just("fixed"), width=st.just(2), intercept=st.just(False)))
def test_the_stated_error_covers_a_dense_integral_over_two_laplace_weights(problem):
    """Given the second weight, the first integrates out in closed form on each side of zero."""
    (X, y, _), sizes = dense_rows(problem)
    G, b = X.T @ X, X.T @ y / problem.unit
    model = problem.fit(Laplace)
    to_weight = problem.unit / sizes[1]
    low, high = np.divide(model.posterior_.marginal("x1").interval(1 - 1e-12), to_weight)
    u = np.linspace(2 * low - high, 2 * high - low, 200_001)
    pull = b[0] - G[0, 1] * u
    sides = [(s * pull - 1) ** 2 / (2 * G[0, 0]) + special.log_ndtr((s * pull - 1) / np.sqrt(G[0, 0])) for s in (1, -1)]
    mass = special.softmax(np.logaddexp(*sides) - G[1, 1] * u**2 / 2 + b[1] * u - np.abs(u))
    w = to_weight * u
    mean = mass @ w
    quantiles = np.interp([0.025, 0.5, 0.975], np.cumsum(mass) - mass / 2, w)
    assert_within_stated_error(model, "x1", mean, np.sqrt(mass @ (w - mean) ** 2), quantiles, slack=1e-5)
