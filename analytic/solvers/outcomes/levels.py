"""Integrating out the largest grouping's effects, a level at a time, at given values of all else.

With few rows in a level, its effects are far from Gaussian, and Laplace's approximation misses the group sd by up to
a posterior sd. So each level gets the trapezoid rule about its own peak. The nodes are shifted at random, which makes
the integral unbiased, and the node that is picked by its share of it a true draw of the level's effects.
"""

from itertools import product

import numpy as np

from ... import stacks
from ...arrays import LOG_2PI, Array, Scales, log_sum_exp, sum_of_squares
from .newton import Linearised

RULES = {1: (9, 1.0), 2: (6, 1.4), 3: (5, 1.5)}
"""By the number of terms: the nodes along each, and their spacing in sds. On a Gaussian the error is under 1e-3."""
_STRETCH = 2.5
"""The nodes lie at this times the sinh of an even grid over it, since one tail is often as long as the prior's."""
_MOST_STEPS = 20
_NEAR = 1.0
"""In sds. After a shorter Newton step, the peak is near enough to lay nodes about."""
_LONGEST_STEP = 2.0
"""On the scale of a link. A longer one can overshoot."""


def node_count(problem: Linearised) -> float:
    terms = problem.inner_shape[1]
    if not terms or problem.outcome.is_quadratic:
        return 1
    return float(RULES[terms][0] ** terms) if terms in RULES else np.inf


def integrated(problem: Linearised, line: Array, scales: Scales, rng: np.random.Generator) -> tuple[Array, Array]:
    """The log likelihood, and a draw of the effects. ``line`` is without them."""
    peak, roots = _peaks(problem, line, scales)
    prior_root = problem.inner_root(scales)
    log_constant = -stacks.log_determinant(roots) - stacks.log_determinant(prior_root)[:, None]

    effects, terms = [], []
    for z, log_volume in _nodes(problem, peak.shape, rng):
        effects.append(peak + stacks.solve(roots, z[..., None], transposed=True)[..., 0])
        of_rows = problem.outcome.log_density(problem.observed, line + problem.of_effects(effects[-1]), scales)
        of_prior = -(sum_of_squares(stacks.solve(prior_root, effects[-1].mT).mT) + z.shape[-1] * LOG_2PI) / 2
        terms.append(problem.by_level(of_rows * problem.counts) + of_prior + log_volume)
    by_node = np.nan_to_num(np.stack(terms, axis=-1), nan=-np.inf, neginf=-np.inf)
    totals = log_sum_exp(by_node)
    below = np.cumsum(np.exp(by_node - totals[..., None]), axis=-1)[..., :-1]
    picked = (below < rng.uniform(size=(*totals.shape, 1))).sum(axis=-1)
    return (totals + log_constant).sum(axis=1), np.take_along_axis(np.array(effects), picked[None, ..., None], 0)[0]


def _nodes(problem: Linearised, shape: tuple[int, ...], rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """In each level's own sds, with the log of the volume that each stands for. A Gaussian needs one, from anywhere."""
    if problem.outcome.is_quadratic:
        z = rng.standard_normal(shape)
        return [(z, (sum_of_squares(z) + shape[-1] * LOG_2PI) / 2)]
    count, spacing = RULES[shape[-1]]
    shifts = rng.uniform(size=shape) - count / 2
    along = [spacing * (shifts + k) / _STRETCH for k in range(count)]
    places, log_widths = _STRETCH * np.sinh(along), np.log(spacing * np.cosh(along))
    terms = np.arange(shape[-1])
    return [
        (np.moveaxis(places[index, ..., terms], 0, -1), log_widths[index, ..., terms].sum(axis=0))
        for index in map(np.array, product(range(count), repeat=shape[-1]))
    ]


def _peaks(problem: Linearised, line: Array, scales: Scales) -> tuple[Array, Array]:
    """Roughly, and the Cholesky factors of the precisions there."""
    peak = np.repeat(problem.anchor.inner, len(line), axis=0)
    roots = np.empty((*peak.shape, peak.shape[-1]))
    sizes = np.abs(problem.Z).max(axis=0)
    active = np.arange(len(line))
    for _ in range(_MOST_STEPS):
        own = {name: values[active] for name, values in scales.items()}
        working = problem.working(line[active] + problem.of_effects(peak[active]), own)
        roots[active], pull = problem.level_systems(working, working.residual[..., None], peak[active], own)
        step = stacks.solve(roots[active], pull, transposed=True)[..., 0]
        if problem.outcome.link:
            step /= np.maximum(np.abs(step) @ sizes / _LONGEST_STEP, 1.0)[..., None]
        peak[active] += step
        active = active[(sum_of_squares(pull[..., 0]) > _NEAR**2).any(axis=1)]
        if problem.outcome.is_quadratic or not len(active):
            break
    return peak, roots
