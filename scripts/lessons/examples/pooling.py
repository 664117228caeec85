import numpy as np
import pandas as pd

from bayestwin.analytic import AnalyticRegressor, HalfCauchy
from bayestwin.models import MCMCRegressor, TableRegressor

# Rubin (1981): the estimated effect of coaching on test scores in eight schools, and its standard error.
schools = pd.DataFrame(
    {
        "school": list("ABCDEFGH"),
        "y": [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0],
        "se": [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0],
    }
)
y = schools["y"].to_numpy()
se = schools["se"].to_numpy()
formula = "y ~ 1 + (1 | school)"
exact = AnalyticRegressor(noise=1.0, weight_kind="precision")  # With weights of 1 / se², row j has the sd se[j].


def given(tau: float) -> TableRegressor:
    """The fit where the schools' true effects are known to have this sd."""
    model = TableRegressor(exact, formula, group_scale=tau)
    return model.fit(schools, sample_weight=1 / se**2)


taus = np.geomspace(0.3, 100, 30)
paths = np.array([given(tau).predict(schools) for tau in taus])

tau = 10.0
mu = np.average(y, weights=1 / (se**2 + tau**2))
kept = tau**2 / (tau**2 + se**2)
by_formula = mu + kept * (y - mu)

# Now learn tau.
sampler = MCMCRegressor(noise=1.0, weight_kind="precision", random_state=0)
model = TableRegressor(sampler, formula, group_scale=HalfCauchy(25.0))
model.fit(schools, sample_weight=1 / se**2)
true_effects = model.predictive(schools, noise=False)
new_school = model.predictive(pd.DataFrame({"school": ["new"]}), noise=False)

numbers = {
    f"Largest gap from the formula, at τ = {tau:g}": np.abs(given(tau).predict(schools) - by_formula).max(),
    "School A alone": y[0],
    "School A, partly pooled": true_effects.mean()[0],
    "All schools pooled": np.average(y, weights=1 / se**2),
    "Median of τ": model.map_scales_["sd(intercept|school)"],
    "Sd of the mean effect μ": model.summary().loc["intercept", "sd"],
    "Sd of a new school's effect": new_school.std()[0],
}
checks = {"τ learned": model.check()}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
