"""The MAP of a multilevel model: the joint peak of θ and the group effects, at given scales."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...arrays import EPSILON, Array
from ...model import NOISE_SD
from ...priors.gaussian import Gaussian
from ...regression import Regression, repeated
from ..map import penalised_mode
from .conditional import Coefficients, Given, coefficients
from .elimination import eliminate
from .space import Space

_AT_THE_MEAN = 1e-100
"""A local variance that holds a weight at its prior's mean."""


def mode(regression: Regression, scales: Mapping[str, float]) -> Coefficients:
    """Any prior's peak is the conjugate mean at the local variances that the peak itself implies: −x / score(x)."""
    block = regression.model.block
    given = Given(Space(regression).ratios_of(repeated(scales, 1)))
    at_the_mean = np.zeros(0, dtype=int)
    if not isinstance(block.prior, Gaussian):
        x = np.abs(_shrunk(regression, given, scales)) / block.absolute_scale(scales)
        local = np.full(len(x), _AT_THE_MEAN)
        local[x > 0] = -x[x > 0] / block.prior.score(x[x > 0])
        given = given._replace(local=local[None])
        at_the_mean = np.flatnonzero(regression.model.places(block))[x == 0]
    peak = coefficients(regression, given, np.zeros((1, regression.size + regression.model.effect_count)))
    if regression.model.unit.diagonal:
        peak.theta[0, np.flatnonzero(regression.penalised)[at_the_mean]] = regression.model.mean[at_the_mean]
    return peak


def _shrunk(regression: Regression, given: Given, scales: Mapping[str, float]) -> Array:
    """The peak in the first block's u. Everything else is Gaussian, and leaves an ordinary regression on those."""
    model = regression.model
    flat = len(regression.spectrum.flat_factor)
    gram = eliminate(regression.levels, given.ratios, 1).gram[0]
    own = np.concatenate([np.zeros(flat, dtype=bool), model.places(model.block), [True]])
    precision = np.pad(model.absolute_scales(given.ratios)[0] ** -2.0, (flat, 1))
    rest = gram[np.ix_(~own, ~own)] + np.diag(precision[~own])
    left = gram[np.ix_(own, own)] - gram[np.ix_(own, ~own)] @ np.linalg.solve(rest, gram[np.ix_(~own, own)])

    squares, basis = np.linalg.eigh(left[:-1, :-1])
    seen = squares > len(squares) * EPSILON * squares.max()
    singular = np.sqrt(squares[seen])
    signal = left[-1, :-1] @ basis[:, seen] / singular
    spectrum = replace(regression.spectrum, singular=singular, basis=basis[:, seen], signal=signal)
    return penalised_mode(spectrum, model.block.prior, scales[NOISE_SD], model.block.absolute_scale(scales))
