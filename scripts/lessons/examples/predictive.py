import numpy as np
import pymc as pm

from bayestwin.analytic import AnalyticRegressor, Gaussian
from bayestwin.models import check_draws

tau = 3.0
sigma = 2.0
half = np.random.default_rng(8).normal(0, sigma, 5)
noise = np.append(half, half[::-1])  # Mirrored, so that it tilts neither line.
grid = np.arange(-6.0, 7.0)
far = 5.0

numbers = {}
checks = {}
results = {}
for design, reach in (("bunched", 0.5), ("spread", 5.0)):
    x_seen = np.linspace(-reach, reach, 10)
    y = 1 + 0.5 * x_seen + noise

    with pm.Model() as model:
        x = pm.Data("x", x_seen)
        slope = pm.Normal("weights", mu=0, sigma=tau)
        intercept = pm.Flat("intercept")
        line = intercept + slope * x
        pm.Normal("y", line, sigma, observed=y, shape=x.shape)

    # Draw lines from the posterior, and then a new y around each line.
    with model:
        draws = pm.sample(2500, chains=4, nuts_sampler="nutpie", random_seed=0, progressbar=False)
        pm.set_data({"x": grid})
        predicted = pm.sample_posterior_predictive(draws, predictions=True, random_seed=0, progressbar=False)
    new_y = predicted.predictions["y"].to_numpy()  # (chain, draw, grid)
    far_y = new_y[..., grid == far]

    exact = AnalyticRegressor(Gaussian(scale=tau), noise=sigma).fit(x_seen[:, None], y)
    S = exact.posterior_.cov
    at = np.array([1.0, far])  # The intercept comes first.

    numbers[f"√(σ² + xᵀSx) at x = 5, {design} rows"] = np.sqrt(sigma**2 + at @ S @ at)
    numbers[f"Analytic sd at x = 5, {design} rows"] = exact.predictive([[far]]).std()[0]
    numbers[f"Sd of PyMC's draws at x = 5, {design} rows"] = far_y.std()
    checks[f"{design} rows"] = check_draws(draws, exact, predictive=new_y, X=grid[:, None])
    results[design] = (x_seen, y, exact, new_y, far_y)

many = AnalyticRegressor(Gaussian(scale=tau), noise=sigma)
many.fit(x_seen[:, None], y, sample_weight=np.full(10, 1000))
numbers[f"Sd at x = 5, a thousand times the spread rows (σ = {sigma:g})"] = many.predictive([[far]]).std()[0]

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
