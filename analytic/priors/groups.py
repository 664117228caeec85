"""The prior of group effects. Its PyMC form is in models/group_effects.py.

    b_j ~ Normal(0, D·C·D) for each level j,   D = diag(sds),   p(C) ∝ det(C)^(shape − 1)

That prior on the correlation matrix C is Lewandowski, Kurowicka and Joe's (2009). Under it the partial correlations
are independent Beta variables on (−1, 1), and any values of those make a valid C.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, gammaln

from .. import stacks
from ..arguments import Grouping
from ..arrays import LOG_2PI, Array, Scales, log_sum_exp, sum_of_squares
from ..data.cells import Membership
from .scales import ScalePrior


@dataclass(frozen=True)
class LKJ:
    shape: float

    def beta_shapes(self, size: int) -> Array:
        """Of the partial correlations of a matrix of this size, in the order of ``numpy.triu_indices``."""
        given = np.triu_indices(size, 1)[0]
        return np.asarray(self.shape + (size - 2 - given) / 2)

    def log_density(self, x: Array, size: int) -> Array:
        """Of x = artanh(partial correlations), which includes the Jacobian: Σ b log(1 − tanh² x), normalised."""
        shapes = self.beta_shapes(size)
        log_sech = math.log(2) - np.logaddexp(x, -x)
        return np.asarray((2 * shapes * log_sech - betaln(0.5, shapes)).sum(axis=1))

    def rvs(self, count: int, size: int, rng: np.random.Generator) -> Array:
        shapes = self.beta_shapes(size)
        return correlations(2 * rng.beta(shapes, shapes, (count, len(shapes))) - 1, size)


@dataclass(frozen=True)
class Shared:
    """The sds of a category's orthonormal contrasts: their root mean square has one prior, and Dirichlet shares.

    A Wishart matrix has LKJ correlations and Dirichlet shares of any part of its trace, and no rotation changes its
    distribution. So at the concentration that goes with the LKJ prior's shape, no coding of the category is special.
    """

    names: tuple[str, ...]
    concentration: float

    def log_density(self, prior: ScalePrior, x: Array) -> Array:
        """Of x = log sds, k to a row. The Jacobian to the log root mean square and the shares is 2^(k−1)·Π shares."""
        count = len(self.names)
        log_total = log_sum_exp(2 * x)
        constant = gammaln(count * self.concentration) - count * gammaln(self.concentration) + (count - 1) * math.log(2)
        of_shares = constant + self.concentration * (2 * x - log_total[:, None]).sum(axis=1)
        return np.asarray(prior.log_density((log_total - math.log(count)) / 2) + of_shares)

    def rvs(self, root_mean_square: Array, rng: np.random.Generator) -> Array:
        shares = rng.dirichlet(np.full(len(self.names), self.concentration), len(root_mean_square))
        return np.asarray(root_mean_square[:, None] * np.sqrt(len(self.names) * shares))


def correlations(partial: Array, size: int) -> Array:
    """From partial correlations, a set to a row. Both are in the order of ``numpy.triu_indices``."""
    first, second = np.triu_indices(size, 1)
    root = np.zeros((len(partial), size, size))
    unexplained = np.ones((len(partial), size))
    for k, (i, j) in enumerate(zip(first, second, strict=True)):
        root[:, j, i] = partial[:, k] * np.sqrt(unexplained[:, j])
        unexplained[:, j] *= 1 - partial[:, k] ** 2
    stacks.diagonal(root)[:] = np.sqrt(unexplained)
    return stacks.product(root, root.mT)[:, first, second]


def correlation_root(grouping: Grouping, scales: Scales) -> Array:
    """The Cholesky factor of C for each draw."""
    count = len(scales[grouping.sd_names[0]])
    matrix = np.tile(np.eye(len(grouping.terms)), (count, 1, 1))
    for name, (i, j) in grouping.pairs.items():
        matrix[:, i, j] = matrix[:, j, i] = scales[name]
    stacks.diagonal(matrix)[:] = stacks.padded(stacks.diagonal(matrix))
    return stacks.cholesky(matrix)


def covariance_root(grouping: Grouping, scales: Scales) -> Array:
    """The lower triangular T with D·C·D = T·Tᵀ, for each draw."""
    sds = np.column_stack([scales[name] for name in grouping.sd_names])
    return np.asarray(sds[:, :, None] * correlation_root(grouping, scales))


def log_density(grouping: Grouping, effects: Array, scales: Scales) -> Array:
    """log p(b_j) for ``effects`` of shape (draws, levels, terms): shape (draws, levels)."""
    root = covariance_root(grouping, scales)
    standard = stacks.solve(root, effects.mT).mT
    constant = stacks.log_determinant(root) + len(grouping.terms) * LOG_2PI / 2
    return np.asarray(-sum_of_squares(standard) / 2 - constant[:, None])


def new_level_variance(groupings: Sequence[Grouping], scales: Scales, members: Sequence[Membership]) -> Array:
    """zᵀ·D·C·D·z, summed over the groupings in which a row's level is new: shape (draws, rows)."""
    variance = np.zeros((len(scales[groupings[0].sd_names[0]]), len(members[0].level)))
    for grouping, (level, values) in zip(groupings, members, strict=True):
        if (new := level >= len(grouping.levels)).any():
            variance[:, new] += sum_of_squares(values[new] @ covariance_root(grouping, scales))
    return variance


def draws(grouping: Grouping, scales: Scales, levels: int, rng: np.random.Generator) -> Array:
    """The effects of so many new levels, at each draw of the scales."""
    root = covariance_root(grouping, scales)
    return np.asarray(rng.standard_normal((len(root), levels, len(grouping.terms))) @ root.mT)
