import numpy as np
import pymc as pm
from numpy.linalg import inv

from bayestwin.analytic import AnalyticRegressor, Gaussian
from bayestwin.models import check_draws

n = 12
sigma = 1.5
rng = np.random.default_rng(6)
X = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n)
y = X @ [2.0, -1.0] + rng.normal(0, sigma, n)

m0 = np.array([0.5, 0.5])
S0 = np.array([[1.0, 0.3], [0.3, 1.0]])

# By the formula.
S = inv(inv(S0) + X.T @ X / sigma**2)
m = S @ (inv(S0) @ m0 + X.T @ y / sigma**2)

# By PyMC, which is told the model and not the formula.
with pm.Model() as model:
    w = pm.MvNormal("weights", mu=m0, cov=S0)
    pm.Normal("y", mu=X @ w, sigma=sigma, observed=y)

draws = pm.sample(2500, chains=4, model=model, nuts_sampler="nutpie", random_seed=0, progressbar=False)
weights = draws.posterior["weights"].to_numpy().reshape(-1, 2)

# By bayestwin.
exact = AnalyticRegressor(Gaussian(m0, cov=S0), noise=sigma, fit_intercept=False).fit(X, y)

numbers = {
    "First weight's mean by the formula": m[0],
    "First weight's mean from PyMC's draws": weights[:, 0].mean(),
    "Largest gap between the formula and the analytic mean": np.abs(exact.posterior_.mean - m).max(),
    "Largest gap between the formula and the analytic covariance": np.abs(exact.posterior_.cov - S).max(),
}
checks = {"Gaussian prior": check_draws(draws, exact)}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
