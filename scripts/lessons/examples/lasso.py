import numpy as np
import pymc as pm
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso

from bayestwin.analytic import AnalyticRegressor, Gaussian, Horseshoe, Laplace, SpikeAndSlab, lasso_alpha
from bayestwin.models import check_draws

data = load_diabetes()
X, y = data.data, data.target
n, d = X.shape
b = 40.0
sigma = 54.0

with pm.Model() as model:
    w = pm.Laplace("weights", mu=0, b=b, shape=d)
    intercept = pm.Flat("intercept")
    line = intercept + X @ w
    pm.Normal("y", mu=line, sigma=sigma, observed=y)

draws = pm.sample(2500, chains=4, model=model, nuts_sampler="nutpie", random_seed=0, progressbar=False)

# The same model without MCMC, and its peak by scikit-learn.
exact = AnalyticRegressor(Laplace(scale=b), noise=sigma).fit(X, y)
alpha = lasso_alpha(scale=b, noise_sd=sigma, n_samples=n)
lasso = Lasso(alpha, tol=1e-13, max_iter=100_000).fit(X, y)

# What each prior makes of a least-squares estimate whose standard error is 1. Here each weight has a row to itself.
estimates = np.linspace(0, 6, 13)
priors = {
    "Gaussian": Gaussian(scale=1.0),
    "Laplace": Laplace(scale=1.0),
    "horseshoe": Horseshoe(scale=0.3),
    "spike-and-slab": SpikeAndSlab(scale=5.0, inclusion=0.2),
}
shrunk = {
    name: AnalyticRegressor(prior, noise=1.0, fit_intercept=False).fit(np.eye(13), estimates).coef_
    for name, prior in priors.items()
}

numbers = {
    f"Lasso's alpha for b = {b:g} and σ = {sigma:g}": alpha,
    "Largest gap between the MAP and Lasso": np.abs(exact.map_coef_ - lasso.coef_).max(),
    "Exact zeros in the MAP": np.sum(exact.map_coef_ == 0),
    "Exact zeros in the posterior mean": np.sum(exact.coef_ == 0),
}
checks = {"Laplace prior": check_draws(draws, exact)}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
