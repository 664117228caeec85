import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats
from sklearn.linear_model import BayesianRidge, Lasso, Ridge

from bayestwin.analytic import AnalyticRegressor, Gaussian, InverseGamma, Laplace, lasso_alpha, ridge_alpha
from support import dense_log_evidence, dense_posterior, regression

both = pytest.mark.parametrize("intercept", [True, False])


@both
@pytest.mark.parametrize("shape", [(40, 4), (6, 15)])
@pytest.mark.parametrize("kind", ["number", "per column", "covariance"])
def test_known_noise_matches_dense_algebra(intercept, shape, kind):
    (X, y), rng = regression(*shape), np.random.default_rng(1)
    mean, scales, root = (rng.normal(0, 5, shape[1]), rng.uniform(2, 30, shape[1]), rng.normal(0, 4, (shape[1], 30)))
    prior, cov = {
        "number": (Gaussian(mean, 7.0), 49 * np.eye(shape[1])),
        "per column": (Gaussian(mean, scales), np.diag(scales**2)),
        "covariance": (Gaussian(mean, cov=root @ root.T), root @ root.T),
    }[kind]
    model = AnalyticRegressor(prior, noise=250.0, fit_intercept=intercept).fit(X, y)
    m, S = dense_posterior(X, y, mean, cov, 250.0, intercept)
    assert_allclose(model.posterior_.mean, m, rtol=1e-8)
    assert_allclose(model.posterior_.cov, S, rtol=1e-8)
    assert_allclose(model.map_coef_, m[intercept:], rtol=1e-8)
    assert_allclose(model.log_evidence_, dense_log_evidence(X, y, mean, cov, 250.0, intercept), rtol=1e-10)

    new = rng.normal(0, 30, (5, shape[1]))
    rows = np.column_stack([np.ones(5), new])[:, 1 - intercept :]
    line = np.einsum("ij,jk,ik->i", rows, S, rows)
    expected = stats.norm(rows @ m, np.sqrt(250.0**2 + line))
    assert_allclose(model.predict(new, return_std=True), [expected.mean(), expected.std()], rtol=1e-8)
    assert_allclose(model.predictive(new).logpdf(y[:5]), expected.logpdf(y[:5]), rtol=1e-8)
    assert_allclose(
        model.predict_interval(new, 0.8, noise=False).T, stats.norm(rows @ m, np.sqrt(line)).interval(0.8), rtol=1e-8
    )
    assert "closed form" in str(model.accuracy_)


@both
@pytest.mark.parametrize("rows", [12, 600])
def test_normal_inverse_gamma_gives_student_t(intercept, rows):
    (X, y), shape, scale = regression(rows, 3), 2.5, 1e5
    prior = Gaussian(3.0, 0.05, relative_to_noise=True)
    model = AnalyticRegressor(prior, noise=InverseGamma(shape, scale), fit_intercept=intercept).fit(X, y)
    m, V = dense_posterior(X, y, 3.0, 0.05**2 * np.eye(3), 1.0, intercept)
    design = np.column_stack([np.ones(rows), X])[:, 1 - intercept :]
    a = shape + (rows - intercept) / 2
    b = scale + (((y - design @ m) ** 2).sum() + ((m[intercept:] - 3) ** 2).sum() / 0.05**2) / 2
    expected = stats.t(2 * a, design @ m, np.sqrt(b / a * (1 + np.einsum("ij,jk,ik->i", design, V, design))))
    predictive = model.predictive(X)
    assert_allclose(model.posterior_.cov, V * b / (a - 1), rtol=1e-8)
    assert_allclose(predictive.logpdf(y), expected.logpdf(y), rtol=1e-8)
    assert_allclose(predictive.cdf(y), expected.cdf(y), rtol=1e-8)
    assert_allclose(predictive.ppf(0.01), expected.ppf(0.01), rtol=1e-8)
    assert_allclose(model.posterior_.marginal("noise_sd").ppf(0.9) ** 2, stats.invgamma(a, scale=b).ppf(0.9), rtol=1e-8)

    H = linalg.helmert(rows) if intercept else np.eye(rows)
    spread = scale / shape * (np.eye(len(H)) + 0.05**2 * H @ X @ X.T @ H.T)
    evidence = (
        stats.multivariate_t(H @ X.sum(axis=1) * 3, spread, 2 * shape).logpdf(H @ y) - intercept * np.log(rows) / 2
    )
    assert_allclose(model.log_evidence_, evidence, rtol=1e-9)


def test_flat_prior_gives_the_classical_intervals():
    X, y = regression(15, 1)
    classical, table = stats.linregress(X[:, 0], y), AnalyticRegressor("flat").fit(X, y).summary()
    assert_allclose(
        table.loc["x0", ["lower", "upper"]], stats.t(13, classical.slope, classical.stderr).interval(0.95), rtol=1e-9
    )
    assert_allclose(
        1 - table.loc["x0", "prob_positive"], stats.t(13).cdf(-classical.slope / classical.stderr), rtol=1e-7
    )
    assert_allclose(table.loc["x0", "effect_per_sd"], classical.slope * X.std())
    assert list(table.index) == ["intercept", "x0", "noise_sd"]
    assert list(table.columns) == ["mean", "sd", "lower", "median", "upper", "prob_positive", "effect_per_sd"]


@both
@pytest.mark.parametrize("shape", [(80, 9), (20, 50)])
def test_map_is_ridge_and_lasso(intercept, shape):
    (X, y), rng = regression(*shape), np.random.default_rng(2)
    mean, counts = rng.normal(0, 3, shape[1]), rng.uniform(0.5, 3, shape[0])
    peers = {
        Gaussian: Ridge(ridge_alpha(1.5, 300), fit_intercept=intercept, solver="svd"),
        Laplace: Lasso(lasso_alpha(1.5, 300, counts.sum()), fit_intercept=intercept, tol=1e-15, max_iter=10**6),
    }
    for family, peer in peers.items():
        model = AnalyticRegressor(family(mean, 1.5), noise=300, fit_intercept=intercept, weight_kind="counts")
        model.fit(X, y, counts)
        peer.fit(X, y - X @ mean, counts)
        assert_allclose(model.map_coef_ - mean, peer.coef_, rtol=1e-8, atol=1e-9)
        assert_allclose(model.map_intercept_, peer.intercept_, rtol=1e-8)
        assert np.array_equal(model.map_coef_ == mean, peer.coef_ == 0)
    assert 0 < (peer.coef_ == 0).sum() < shape[1]


def test_lasso_with_almost_no_noise_is_the_least_l1_exact_fit():
    from scipy.optimize import linprog

    X, y = regression(8, 20)
    model = AnalyticRegressor(Laplace(scale=10.0), noise=1e-7, fit_intercept=False).fit(X, y)
    split = linprog(np.ones(40), A_eq=np.hstack([X, -X]), b_eq=y).x
    assert_allclose(model.map_coef_, split[:20] - split[20:], atol=1e-6)


def test_unpenalized_columns_are_the_limit_of_a_wide_prior():
    X, y = regression()
    model = AnalyticRegressor(Gaussian(scale=3.0), noise=300.0, unpenalized=[1, "x3"]).fit(X, y)
    m, S = dense_posterior(X, y, 0.0, np.diag([9, 1e18, 9, 1e18]), 300.0)
    assert_allclose(model.posterior_.mean, m, rtol=1e-8)
    assert_allclose(model.posterior_.cov, S, rtol=1e-8)
    factors = np.array([0.1, 2, -1, 0, 0])
    contrast = model.posterior_.contrast({"intercept": 0.1, "x0": 2, "x1": -1})
    assert_allclose([contrast.mean(), contrast.var()], [factors @ m, factors @ S @ factors], rtol=1e-8)


def test_evidence_matches_bayesian_ridge_on_projected_rows():
    X, y = regression(50, 6)
    H = linalg.helmert(50)
    zeros = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = BayesianRidge(fit_intercept=False, tol=1e-12, max_iter=10_000, **zeros).fit(H @ X, H @ y)
    model = AnalyticRegressor(
        Gaussian(scale="evidence", relative_to_noise=False), noise="evidence", standardize=False
    ).fit(X, y)
    assert_allclose(list(model.map_scales_.values()), [peer.alpha_**-0.5, peer.lambda_**-0.5], rtol=1e-5)
    assert_allclose(model.coef_, peer.coef_, rtol=1e-5)


def test_draws_are_joint_across_coefficients_and_rows():
    X, y = regression(9, 12)
    model, count = AnalyticRegressor(noise=300.0).fit(X, y), 40_000
    draws, cov = model.posterior_.rvs(count, random_state=0), model.posterior_.cov
    products = np.einsum("ni,nj->nij", *[draws - model.posterior_.mean] * 2)
    assert (np.abs(products.mean(axis=0) - cov) < 5 * products.std(axis=0) / np.sqrt(count)).all()
    far = np.tile(50 * X[:1], (2, 1))
    new, sd = model.predictive(far).rvs(count, random_state=1), model.predict(far, return_std=True)[1]
    assert new.shape == (count, 2)
    assert_allclose((new[:, 0] - new[:, 1]).std(), 300 * np.sqrt(2), rtol=5 / np.sqrt(2 * count))
    assert sd[0] > 3000
