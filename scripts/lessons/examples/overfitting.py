import arviz_stats
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import MCMCRegressor

columns, y = load_diabetes(return_X_y=True, as_frame=True)
bmi = columns[["bmi"]].to_numpy()
degrees = np.arange(1, 11)
X = bmi**degrees
priors = {"least squares": "flat", "Bayesian ridge": "gaussian", "Bayesian lasso": "laplace"}

# All ten powers, scored on held-out rows.
fits = {}
errors = {}
for name, prior in priors.items():
    fits[name, "analytic"] = AnalyticRegressor(prior, standardize=False).fit(X, y)
    fits[name, "sampled"] = MCMCRegressor(prior, standardize=False, random_state=0).fit(X, y)
for key, fit in fits.items():
    errors[key] = -cross_val_score(fit, X, y, cv=10, scoring="neg_mean_squared_error").mean()

# Each degree, scored with no held-out rows.
evidence = {}
loo = {}
for name, prior in priors.items():
    for degree in degrees:
        powers = X[:, :degree]
        exact = AnalyticRegressor(prior, standardize=False).fit(powers, y)
        evidence[name, degree] = exact.log_evidence_
        if prior == "laplace":  # It has no closed form for leave-one-out, so ArviZ uses draws.
            sampled = MCMCRegressor(prior, standardize=False, random_state=0).fit(powers, y)
            tree = sampled.to_arviz(powers, y, groups=["log_likelihood"])
            loo[name, degree] = arviz_stats.loo(tree).elpd
        else:
            loo[name, degree] = exact.loo(powers, y).sum()

numbers = {f"Cross-validated MSE, {name}, {way}": error for (name, way), error in errors.items()}
checks = {name: fits[name, "sampled"].check(X, y) for name in priors}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
