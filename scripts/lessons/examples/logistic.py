import numpy as np
import pymc as pm
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

from bayestwin.analytic import AnalyticRegressor, Gaussian, Laplace
from bayestwin.models import check_draws

# Every eighth tumour, so that the prior matters. y is 1 where it is malignant.
data = load_breast_cancer()
names = ["radius", "texture", "smoothness", "symmetry", "fractal dimension"]
X = data.data[::8, [list(data.feature_names).index(f"mean {name}") for name in names]]
X = (X - X.mean(axis=0)) / X.std(axis=0)
y = 1 - data.target[::8]
tau = 2.0
b = 0.5

with pm.Model() as model:
    w = pm.Normal("weights", mu=0, sigma=tau, shape=len(names))
    intercept = pm.Flat("intercept")
    pm.Bernoulli("y", logit_p=intercept + X @ w, observed=y)

draws = pm.sample(2500, chains=4, model=model, nuts_sampler="nutpie", random_seed=0, progressbar=False)

# Both priors without MCMC.
exact = AnalyticRegressor(Gaussian(scale=tau), likelihood="binomial").fit(X, y)
sparse = AnalyticRegressor(Laplace(scale=b), likelihood="binomial").fit(X, y)


def penalised(C: float, l1_ratio: float) -> np.ndarray:
    """scikit-learn's fit. Its later releases drop `penalty`, and take alpha = 1 / C."""
    known = LogisticRegression().get_params()
    options: dict[str, object] = {"alpha": 1 / C} if "alpha" in known else {"C": C}
    if known.get("penalty") == "l2":
        options["penalty"] = "elasticnet"
    fit = LogisticRegression(l1_ratio=l1_ratio, solver="saga", tol=1e-12, max_iter=100_000, random_state=0, **options)
    return np.asarray(fit.fit(X, y).coef_[0])


l2, l1 = penalised(C=tau**2, l1_ratio=0), penalised(C=b, l1_ratio=1)

# Tumours of each radius that are average otherwise. The posterior has a whole distribution for each probability.
radii = np.linspace(-2, 4, 61)
new = np.outer(radii, np.eye(len(names))[0])
at_the_map = expit(exact.map_intercept_ + new @ exact.map_coef_)
averaged = exact.predict(new)
limits = exact.predict_interval(new, noise=False)

numbers = {
    "Largest gap between the Gaussian MAP and the L2 fit": np.abs(exact.map_coef_ - l2).max(),
    "Largest gap between the Laplace MAP and the L1 fit": np.abs(sparse.map_coef_ - l1).max(),
    "Exact zeros in the Laplace MAP": np.sum(sparse.map_coef_ == 0),
    "Exact zeros in its posterior mean": np.sum(sparse.coef_ == 0),
    "P(malignant) at a radius of +1 sd, by the MAP": at_the_map[30],
    "The same, averaged over the posterior": averaged[30],
    "Its lower 95% limit": limits[30, 0],
    "Its upper 95% limit": limits[30, 1],
}
checks = {"Gaussian prior": check_draws(draws, exact)}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
