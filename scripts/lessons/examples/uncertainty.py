import numpy as np

from bayestwin.models import MCMCRegressor

X = np.linspace(0, 2, 100)[:, None]
y = X[:, 0] + np.random.RandomState(2019).randn(100)

sampled = MCMCRegressor("gaussian", random_state=0).fit(X, y)
exact = sampled.twin_

grid = np.linspace(-50, 50, 1000)
lower, upper = exact.predict_interval(grid[:, None]).T

numbers = {
    "Slope": exact.coef_[0],
    "Intercept": exact.intercept_,
    "Where the band is narrowest": grid[np.argmin(upper - lower)],
}
for x in (-50, 1, 50):
    numbers[f"Predictive sd at x = {x}, analytic"] = exact.predictive([[x]]).std()[0]
    numbers[f"Predictive sd at x = {x}, sampled"] = sampled.predictive([[x]]).std()[0]
checks = {"learned ridge": sampled.check(X, y)}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
