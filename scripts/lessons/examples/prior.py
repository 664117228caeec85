import numpy as np
from sklearn.datasets import load_diabetes

from bayestwin.analytic import Gaussian, Laplace, coefficient_path
from bayestwin.models import MCMCRegressor

numbers = {}
checks = {}

# The MAP at each scale, and its distance from the prior's mean.
X, y = load_diabetes(return_X_y=True)
prior_mean = 100.0
scales = 10 ** np.linspace(0, 4, 81)
paths = {}
for family, norm in ((Gaussian, 2), (Laplace, 1)):
    name = family.__name__
    path = coefficient_path(X, y, scales, prior=family(mean=prior_mean), noise=54.0)
    paths[name] = path
    for scale in (10_000, 100, 1):
        distance = np.linalg.norm(path.loc[scale] - prior_mean, ord=norm)
        numbers[f"{name}: L{norm} distance at scale {scale:,}"] = distance

# A confident prior in the wrong place, against few rows and many.
bad_prior = Gaussian(mean=-2.0, scale=0.2)
fits = {}
for n in (10, 10_000):
    rng = np.random.default_rng(5)
    X = rng.uniform(-2, 2, (n, 1))
    y = 1 + 2 * X[:, 0] + rng.standard_normal(n)
    fits[n] = MCMCRegressor(bad_prior, noise=1.0, random_state=0).fit(X, y)
    numbers[f"Slope from {n:,} rows under the bad prior"] = fits[n].map_coef_[0]
    checks[f"{n:,} rows"] = fits[n].check(X, y)

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
