"""The MAP of a multilevel model: the joint peak of θ and the group effects, at given scales."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...arrays import EPSILON, Array, Scales
from ...model import NOISE_SD
from ...priors.gaussian import Gaussian
from ...regression import Regression, repeated
from ..map import penalised_mode
from .conditional import Coefficients, Given, coefficients
from .elimination import eliminate
from .space import Space

AT_THE_MEAN = 1e-100
"""A local variance that holds a weight at its prior's mean."""


def mode(regression: Regression, scales: Mapping[str, float]) -> Coefficients:
    """Any prior's peak is the conjugate mean at the local variances that the peak itself implies: −x / score(x)."""
    block = regression.model.block
    given = Given(Space(regression).ratios_of(repeated(scales, 1)))
    at_the_mean = np.zeros(0, dtype=int)
    if not isinstance(block.prior, Gaussian):
        x = np.abs(_shrunk(regression, given, scales)) / block.absolute_scale(scales)
        local = np.full(len(x), AT_THE_MEAN)
        prior = block.prior.given(block.absolute_scale(scales) / scales[NOISE_SD])
        local[x > 0] = -x[x > 0] / prior.score(x[x > 0])
        given = given._replace(local=local[None])
        at_the_mean = np.flatnonzero(regression.model.places(block))[x == 0]
    peak = coefficients(regression, given, np.zeros((1, regression.size + regression.model.effect_count)))
    if len(at_the_mean):
        u = regression.units(peak.theta)
        u[0, at_the_mean] = 0.0
        peak.theta[:] = regression.with_units(peak.theta, u)
    return peak


def left_to_the_prior(regression: Regression, ratios: Scales) -> Array:
    """Everything but the first block is Gaussian, and leaves an ordinary regression on that: its Gram matrices."""
    model = regression.model
    flat = len(regression.spectrum.flat_factor)
    gram = eliminate(regression.levels, ratios, len(ratios[NOISE_SD])).gram
    own = np.concatenate([np.zeros(flat, dtype=bool), model.places(model.block), [True]])
    precision = np.pad(model.absolute_scales(ratios) ** -2.0, ((0, 0), (flat, 1)))[:, ~own]
    rest = gram[:, ~own][:, :, ~own] + precision[:, None] * np.eye(precision.shape[1])
    cross = gram[:, ~own][:, :, own]
    return np.asarray(gram[:, own][:, :, own] - cross.mT @ np.linalg.solve(rest, cross))


def _shrunk(regression: Regression, given: Given, scales: Mapping[str, float]) -> Array:
    """The peak in the first block's u."""
    model = regression.model
    left = left_to_the_prior(regression, given.ratios)[0]
    squares, basis = np.linalg.eigh(left[:-1, :-1])
    seen = squares > len(squares) * EPSILON * squares.max()
    singular = np.sqrt(squares[seen])
    signal = left[-1, :-1] @ basis[:, seen] / singular
    spectrum = replace(regression.spectrum, singular=singular, basis=basis[:, seen], signal=signal)
    return penalised_mode(spectrum, model.block.prior, scales[NOISE_SD], model.block.absolute_scale(scales))
