from copy import deepcopy

import numpy as np

from bayestwin.analytic import AnalyticRegressor, Gaussian
from bayestwin.models import MCMCRegressor

n = 100
rng = np.random.default_rng(7)
x = rng.uniform(-2, 2, n)
y = 1 + 2 * x + rng.standard_normal(n)
X = np.column_stack([np.ones(n), x])  # A column of ones gives the intercept a proper prior.

prior = Gaussian(scale=2.0)
model = MCMCRegressor(prior, noise=1.0, fit_intercept=False, random_state=0)
model.partial_fit(np.zeros((1, 2)), [0.0])  # A row of zeros says nothing, so this is the prior.

after = {0: deepcopy(model)}
for start, stop in ((0, 1), (1, 2), (2, 20), (20, n)):
    model.partial_fit(X[start:stop], y[start:stop])
    after[stop] = deepcopy(model)
in_batches = model.twin_
at_once = AnalyticRegressor(prior, noise=1.0, fit_intercept=False).fit(X, y)

# Bayesian ridge, which learns its scales.
backwards = AnalyticRegressor("gaussian")
for row in reversed(range(n)):
    backwards.partial_fit(x[[row], None], y[[row]])
forwards = AnalyticRegressor("gaussian").fit(x[:, None], y)

numbers = {
    "Slope after the last batch": in_batches.coef_[1],
    "Largest gap from one fit": np.abs(in_batches.coef_ - at_once.coef_).max(),
    "The same with learned scales, row by row, backwards": np.abs(backwards.coef_ - forwards.coef_).max(),
}
checks = {f"after {seen} of {n} rows": fit.check() for seen, fit in after.items()}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
