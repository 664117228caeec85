import numpy as np
import pymc as pm
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

from bayestwin.analytic import AnalyticRegressor, Gaussian, ridge_alpha
from bayestwin.models import check_draws

data = load_diabetes()
X, y = data.data, data.target
n, d = X.shape
tau = 100.0
sigma = 54.0

with pm.Model() as model:
    w = pm.Normal("weights", mu=0, sigma=tau, shape=d)
    intercept = pm.Flat("intercept")
    line = intercept + X @ w
    pm.Normal("y", mu=line, sigma=sigma, observed=y)

draws = pm.sample(2500, chains=4, model=model, nuts_sampler="nutpie", random_seed=0, progressbar=False)

# The same model without MCMC, and its peak by scikit-learn.
exact = AnalyticRegressor(Gaussian(scale=tau), noise=sigma).fit(X, y)
alpha = ridge_alpha(scale=tau, noise_sd=sigma)
ridge = Ridge(alpha).fit(X, y)

numbers = {
    f"Ridge's alpha for τ = {tau:g} and σ = {sigma:g}": alpha,
    "Largest gap between the MAP and Ridge": np.abs(exact.map_coef_ - ridge.coef_).max(),
    "Exact zeros in the MAP": np.sum(exact.map_coef_ == 0),
}
checks = {"Gaussian prior": check_draws(draws, exact)}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
