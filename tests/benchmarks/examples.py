"""Twenty models in the style of PyMC's and Bambi's examples, on simulated data. Tests and benchmarks share them."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy.interpolate import BSpline
from scipy.special import expit

from bayestwin.models.testing import PROBLEMS

EXAMPLES = {}
SCHOOLS = PROBLEMS["eight_schools"]


def example(define):
    """Register a function that declares variables, or returns a Bambi model, as one that builds the model."""

    def build():
        with pm.Model() as model:
            return define(np.random.default_rng(len(define.__name__))) or model

    EXAMPLES[define.__name__] = build
    return define


def line(rng, rows=100, columns=3):
    X = rng.normal(size=(rows, columns))
    return X, 1 + X @ np.linspace(1, 0, columns) + rng.normal(size=rows)


def homes(rng, counties=85, rows=919):
    """Radon's design: unequal counties, and a floor."""
    county = np.append(np.arange(counties), rng.choice(counties, rows - counties, p=rng.dirichlet(np.ones(counties))))
    floor = rng.binomial(1, 0.2, rows)
    return county, floor, rng.normal(1.5, 0.33, counties)[county] - 0.7 * floor + rng.normal(0, 0.75, rows)


def subjects(rng):
    """The design of lme4's sleepstudy."""
    subject, days = np.divmod(np.arange(180), 10)
    lines = rng.normal([250, 10], [25, 6], (18, 2))[subject]
    return subject, days, lines[:, 0] + lines[:, 1] * days + rng.normal(0, 25, 180)


@example
def linear(rng):
    X, y = line(rng)
    mean = pm.Normal("alpha", 0, 10) + X @ pm.Normal("beta", 0, 10, shape=3)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=y)


@example
def precisions(rng):
    X, y = line(rng, columns=8)
    beta = pm.Normal("beta", 0, tau=pm.Gamma("lambda", 1, 1), shape=8)
    pm.Normal("y", pm.Normal("alpha", 0, tau=1e-4) + X @ beta, tau=pm.Gamma("tau", 0.001, 0.001), observed=y)


@example
def uniform_scales(rng):
    batch = np.repeat(np.arange(6), 5)
    y = rng.normal(1500, 45, 6)[batch] + rng.normal(0, 50, 30)
    means = pm.Normal("batch", pm.Normal("mean", 0, 1e5), pm.Uniform("between", 0, 100), shape=6)
    pm.Normal("y", means[batch], pm.Uniform("within", 0, 100), observed=y)


@example
def half_normal_slopes(rng):
    X, y = line(rng, columns=4)
    mean = pm.Normal("alpha", 0, 5) + X @ pm.HalfNormal("beta", 2, shape=4)
    pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=y)


@example
def centred_schools(rng):
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    pm.Normal("y", theta, SCHOOLS.errors, observed=SCHOOLS.y)


@example
def noncentred_schools(rng):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", pm.Deterministic("theta", theta), SCHOOLS.errors, observed=SCHOOLS.y)


@example
def radon(rng, counties=85, rows=919):
    county, floor, y = homes(rng, counties, rows)
    pm.modelcontext(None).add_coord("county", [f"c{k}" for k in range(counties)])
    a = pm.Normal("a", pm.Normal("mu_a", 0, 10), pm.Exponential("sigma_a", 1), dims="county")
    pm.Normal("y", a[county] + pm.Normal("b", 0, 10) * floor, pm.Exponential("sigma", 1), observed=y)


@example
def lkj(rng):
    subject, days, y = subjects(rng)
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1 / 25, shape=2))
    lines = pm.Normal("mean", [250, 0], 50) + pm.Deterministic("effects", pm.Normal("z", shape=(18, 2)) @ chol.T)
    pm.Normal("y", lines[subject, 0] + lines[subject, 1] * days, pm.HalfNormal("sigma", 50), observed=y)


@example
def spline(rng):
    x = rng.uniform(size=150)
    basis = BSpline.design_matrix(x, np.pad(np.linspace(0, 1, 13), 3, mode="edge"), 3).toarray()
    steps = pm.Normal("steps", 0, pm.HalfNormal("tau", 1), shape=15)
    mean = pm.Normal("alpha", 0, 5) + basis @ pt.cumsum(steps)
    pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=np.sin(7 * x) + rng.normal(0, 0.3, 150))


@example
def noise_by_group(rng):
    group = np.repeat(np.arange(5), 20)
    sigma = pm.HalfNormal("sigma", 5, shape=5)
    pm.Normal("y", pm.Normal("mean", 0, 10, shape=5)[group], sigma[group], observed=rng.normal(group, 1 + group))


@example
def horseshoe(rng):
    X = rng.normal(size=(100, 10))
    scales = pm.HalfStudentT("tau", 2, 0.2) * pm.HalfStudentT("lambda", 5, 1, shape=10)
    beta = pm.Deterministic("beta", scales * pm.Normal("z", shape=10))
    y = X[:, :2] @ [1.0, -0.6] + rng.normal(size=100)
    pm.Normal("y", pm.Normal("alpha", 0, 5) + X @ beta, pm.HalfNormal("sigma", 2.5), observed=y)


@example
def logistic(rng):
    X, latent = line(rng, rows=200, columns=4)
    logit = pm.Normal("alpha", 0, 2.5) + X @ pm.Normal("beta", 0, 2.5, shape=4)
    pm.Bernoulli("y", logit_p=logit, observed=rng.binomial(1, expit(latent)))


@example
def gaussian_process(rng):
    x = np.sort(rng.uniform(0, 10, 50))[:, None]
    kernel = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("ell", 2, 1))
    y = np.sin(x[:, 0]) + rng.normal(0, 0.3, 50)
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x, y, sigma=pm.HalfNormal("sigma", 1))


@example
def hard_wall(rng):
    X, y = line(rng, rows=50, columns=2)
    first, second = pm.Normal("first", 1, 2), pm.Normal("second", 0.5, 2)
    pm.Potential("wall", pt.switch(second > 0, 0.0, -np.inf))
    mean = pm.Normal("alpha", 0, 5) + first * X[:, 0] + second * X[:, 1]
    pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=y)


@example
def robust(rng):
    X, y = line(rng, columns=2)
    mean = pm.Normal("alpha", 0, 10) + X @ pm.Normal("beta", 0, 10, shape=2)
    y += rng.standard_t(2, 100)
    pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfCauchy("sigma", 5), observed=y)


@example
def poisson_groups(rng):
    group = np.repeat(np.arange(60), 5)
    rate = pm.Normal("mu", 0, 2) + pm.HalfNormal("tau", 1) * pm.Normal("z", shape=60)
    pm.Poisson("y", pt.exp(rate[group]), observed=rng.poisson(np.exp(rng.normal(0.5, 0.5, 60))[group]))


@example
def wide_ridge(rng):
    X, y = line(rng, rows=500, columns=197)
    beta = pm.Normal("beta", 0, pm.HalfNormal("tau", 1), shape=197)
    pm.Normal("y", pm.Normal("alpha", 0, 5) + pt.dot(X, beta), pm.HalfNormal("sigma", 2), observed=y)


@example
def bambi_linear(rng):
    import bambi

    X, y = line(rng, columns=2)
    table = pd.DataFrame({"y": y, "year": 2000 + 10 * X[:, 0], "x": X[:, 1], "kind": rng.choice(list("abc"), 100)})
    return bambi.Model("y ~ year + x * kind", table)


@example
def bambi_slopes(rng):
    import bambi

    subject, days, y = subjects(rng)
    return bambi.Model("y ~ days + (days | subject)", pd.DataFrame({"y": y, "days": days, "subject": subject}))


@example
def bambi_logistic(rng):
    import bambi

    X, latent = line(rng, rows=300, columns=2)
    table = pd.DataFrame({"vote": rng.binomial(1, expit(latent)), "age": 50 + 15 * X[:, 0], "x": X[:, 1]})
    return bambi.Model("vote ~ age + x", table, family="bernoulli")
