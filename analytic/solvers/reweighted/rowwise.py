"""The posterior on one dense matrix of the rows, under any noise: y = A·ξ + σ × z.

Each row is multiplied by the root of its precision. Given a weight λ for each row, the noise is Gaussian, and the
engine takes over.
"""

import numpy as np

from ...arrays import Array, Scales, blocks, summed_over_rows
from ...conjugate import Dense, GaussianPrior, eliminated
from ...engine.collapsed import Collapsed
from ...engine.conditional import Coefficients, Evidence, Given
from ...engine.coordinates import Coordinates, Points
from ...engine.noise import Noise
from ...engine.trial import SCATTER, Trial
from ...model import NOISE_SD, Model
from ...regression import Draws, Regression

MOST_EFFECTS = 300
"""Each group effect is a dense column here. Beyond so many, NUTS on the plain model is the cheaper."""


def fits_densely(model: Model) -> bool:
    return model.effect_count <= MOST_EFFECTS


class Rowwise(Coordinates):
    def __init__(self, regression: Regression) -> None:
        kept = regression.kept_rows
        super().__init__(regression, kept.take(kept.each_count > 0))
        root_precision = np.sqrt(self.rows.each_precision)
        self.A *= root_precision[:, None]
        self.y = (self.rows.y - self.constant) * root_precision
        self.count = float(self.counts.sum())
        self._both = np.column_stack([self.A, self.y])
        self.A = self._both[:, :-1]

    def draws(self, points: Points) -> Draws:
        theta, effects = self.coefficients(points.xi)
        return Draws(theta, self.space.scales(points.logs), effects)

    def xi_of(self, draws: Draws) -> Array:
        effects = (own.reshape(len(own), -1) for own in draws.effects)
        return np.hstack([self.regression.xi_of(draws.theta), *effects])

    def residuals(self, xi: Array) -> Array:
        return np.asarray(self.y - xi @ self.A.T)

    # With the rows' weights and the local variances integrated out

    def log_density(self, points: Points) -> Array:
        """log p(y, ξ, scales), less half the sum of the logs of the rows' precisions."""
        with np.errstate(all="ignore"):
            scales = self.space.scales(points.logs)
            total = self.space.log_prior(points.logs) + self.log_prior(points.xi, scales)
            total += self.log_likelihood_at(points.xi, scales)
        return np.where(np.isnan(total), -np.inf, total)

    def log_likelihood_at(self, xi: Array, scales: Scales) -> Array:
        weighted = np.column_stack([-xi, np.ones(len(xi))]) / scales[NOISE_SD][:, None]

        def term(part: slice, rows: slice) -> Array:
            shapes = {name: scales[name][part] for name in self.model.shapes}
            return self.model.additive.total_log_density(weighted[part] @ self._both[rows].T, self.counts[rows], shapes)

        return np.asarray(summed_over_rows(term, len(xi), len(self.y)) - self.count * np.log(scales[NOISE_SD]))

    def log_likelihood(self, residuals: Array, scales: Scales) -> Array:
        """The residuals are overwritten."""
        residuals *= 1 / scales[NOISE_SD][:, None]
        of_z = self.model.additive.total_log_density(residuals, self.counts, scales)
        return np.asarray(of_z - self.count * np.log(scales[NOISE_SD]))

    def trial(self, count: int, rng: np.random.Generator) -> Trial:
        """Some arbitrary points and their ``log_density``, for the check to hold against the plain model."""
        logs = self.space.typical + SCATTER * rng.standard_normal((count, len(self.space.names)))
        even = self.given_weights(np.ones((1, len(self.y))), np.zeros((1, self.size)))
        errors = np.exp(self.space.log_noise(logs))[:, None] * rng.standard_normal((count, self.size))
        points = Points(even.conditional(even.given(logs)).xi(errors), logs)
        return Trial(self.draws(points), self.log_density(points))

    # Given them

    def grams(self, weights: Array, origin: Array) -> Array:
        """[A r]ᵀW[A r] for each row of ``weights``, which include the counts. r is the residuals at that ``origin``."""
        gram = np.empty((len(weights), self.size + 1, self.size + 1))
        for part in blocks(len(weights), self.A.size):
            scaled = np.sqrt(weights[part])[..., None] * self.A
            gram[part, :-1, :-1] = scaled.mT @ scaled
        residuals = self.residuals(origin)
        gram[:, -1, :-1] = gram[:, :-1, -1] = (weights * residuals) @ self.A
        gram[:, -1, -1] = np.vecdot(weights, residuals**2)
        return gram

    def given_weights(self, weights: Array, origin: Array) -> "Reweighted":
        return Reweighted(self, self.grams(weights, origin), origin)


class Reweighted(Collapsed):
    """The model under each of several sets of the rows' weights. Sets of scales come in equal runs, one for each.

    ξ is measured from a good fit, the ``origin``. That keeps the squares from cancelling where the noise is small.
    """

    def __init__(self, rowwise: Rowwise, gram: Array, origin: Array) -> None:
        self.rowwise = rowwise
        self.regression = rowwise.regression
        self.space = rowwise.space
        self.noise = Noise(rowwise.regression.spectrum.dof)
        self.gram = gram
        self.origin = origin

    def conditional(self, given: Given) -> "ByRow":
        copies = given.size // len(self.origin)
        origin = np.repeat(self.origin, copies, axis=0)
        prior = self.rowwise.prior(given)._replace(mean=-origin)
        return ByRow(self.rowwise, np.repeat(self.gram, copies, axis=0), origin, prior)


class ByRow:
    """A ``Collapsible``."""

    def __init__(self, rowwise: Rowwise, gram: Array, origin: Array, prior: GaussianPrior) -> None:
        self._rowwise = rowwise
        self._gram = gram
        self._origin = origin
        self.prior = prior
        self.dense = Dense(gram, prior)

    def evidence(self) -> Evidence:
        return Evidence(self.dense.squares, self.dense.log_volume, np.zeros(len(self._origin)))

    def xi(self, errors: Array | float = 0.0) -> Array:
        return np.asarray(self._origin + self.dense.draw(errors))

    def coefficients(self, errors: Array) -> Coefficients:
        return self._rowwise.coefficients(self.xi(errors))

    def left_to_the_prior(self) -> Array:
        """The origin must be 0 in the first block."""
        own = self._rowwise.in_first_block
        return eliminated(self._gram, self.prior.flat_along(own), np.append(own, True))
