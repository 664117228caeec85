import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import PolynomialFeatures

from bayestwin.analytic import AnalyticRegressor, Gaussian
from bayestwin.models import MCMCRegressor

columns, y = load_diabetes(return_X_y=True, as_frame=True)
expansion = PolynomialFeatures(2, include_bias=False).set_output(transform="pandas")
X = expansion.fit_transform(columns).drop(columns="sex^2").to_numpy()  # Sex squared is sex.


def cross_validated_mse(model: AnalyticRegressor) -> float:
    scores = cross_val_score(model, X, y, cv=10, scoring="neg_mean_squared_error")
    return float(-scores.mean())


scales = np.geomspace(0.02, 2, 41)
evidence = []
errors = []
for scale in scales:
    fixed = AnalyticRegressor(Gaussian(scale=scale, relative_to_noise=True), standardize=True)
    evidence.append(fixed.fit(X, y).log_evidence_)
    errors.append(cross_validated_mse(fixed))

at_the_peak = AnalyticRegressor(Gaussian(scale="evidence")).fit(X, y)
best_scale = at_the_peak.map_scales_["prior_scale"]
averaged = MCMCRegressor("gaussian", random_state=0).fit(X, y)

numbers = {
    "Scale with the greatest evidence": best_scale,
    "Scale with the least cross-validated error": scales[np.argmin(errors)],
    "Cross-validated MSE at that scale": min(errors),
    "Cross-validated MSE with the scale learned in each fold": cross_validated_mse(AnalyticRegressor("gaussian")),
    "Cross-validated MSE of least squares": cross_validated_mse(AnalyticRegressor("flat")),
}
checks = {"learned scale": averaged.check(X, y)}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
