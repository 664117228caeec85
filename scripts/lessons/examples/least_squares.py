import numpy as np
from scipy import optimize

from bayestwin.models import MCMCRegressor

rng = np.random.default_rng(2)
x = rng.uniform(-2, 2, 40)
y = 1 + 2 * x + rng.standard_normal(40)
X = x[:, None]

model = MCMCRegressor("flat", noise=1.0, random_state=0).fit(X, y)

# Each line is a pair: (slope, intercept).
least_squares = np.polyfit(x, y, deg=1)
likeliest = optimize.minimize(lambda line: -model.log_likelihood(*line), x0=[0.0, 0.0]).x

numbers = {
    "Slope by least squares": least_squares[0],
    "Slope by maximising the likelihood": likeliest[0],
    "Slope of the MAP under a flat prior": model.map_coef_[0],
}
checks = {"flat prior": model.check(X, y)}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
print(*checks.values(), sep="\n")
