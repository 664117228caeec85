"""The joint peak of θ and the group effects, at given scales and under normal noise."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import EPSILON, Array
from ...engine.conditional import AT_THE_MEAN, Given
from ...engine.conditioning import condition
from ...engine.space import to_ratios
from ...model import NOISE_SD
from ...regression import Draws, Regression, repeated
from ...spectrum import Spectrum

Peak = Callable[[Spectrum, Any, float, float], Array]
"""u from the spectrum, the prior, σ and t."""


def mode(peak: Peak, regression: Regression, scales: Mapping[str, float]) -> Draws:
    """As a single draw."""
    model = regression.model
    if model.multilevel or regression.intercept_row is not None:
        return _with_the_rest(peak, regression, scales)
    u = np.zeros(0)  # Under a flat prior it is least squares, whatever the noise, which is 0 in an exact fit.
    if not model.flat:
        u = peak(regression.spectrum, model.block.prior, scales[NOISE_SD], model.block.absolute_scale(scales))
    return Draws(regression.expand(u)[None], repeated(scales, 1))


def implied_variances(peak: Peak, regression: Regression, gram: Array, scales: Mapping[str, float]) -> Array:
    """Any prior's peak is the conjugate mean at the local variances that the peak itself implies: −x / score(x).

    ``gram`` is of the first block's columns and y, with all other coefficients integrated out.
    """
    block = regression.model.block
    noise_sd, scale = scales[NOISE_SD], block.absolute_scale(scales)
    x = np.abs(peak(_spectrum_of(gram, regression.spectrum), block.prior, noise_sd, scale)) / scale
    local = np.full(len(x), AT_THE_MEAN)
    local[x > 0] = -x[x > 0] / block.prior.given(scale / noise_sd).score(x[x > 0])
    return local


def _with_the_rest(peak: Peak, regression: Regression, scales: Mapping[str, float]) -> Draws:
    model = regression.model
    given = Given(to_ratios(model, repeated(scales, 1)))
    if not model.block.prior.is_gaussian:
        gram = condition(regression, given).left_to_the_prior()[0]
        given = given._replace(local=implied_variances(peak, regression, gram, scales)[None])

    theta, effects = condition(regression, given).coefficients(np.zeros((1, regression.size + model.effect_count)))
    if np.any(at_the_mean := np.equal(given.local, AT_THE_MEAN)):
        theta = regression.with_zeros(theta, at_the_mean)
    return Draws(theta, repeated(scales, 1), effects)


def _spectrum_of(gram: Array, whole: Spectrum) -> Spectrum:
    """Of the ordinary regression that has this Gram matrix."""
    squares, basis = np.linalg.eigh(gram[:-1, :-1])
    seen = squares > len(squares) * EPSILON * squares.max()
    singular = np.sqrt(squares[seen])
    return replace(whole, singular=singular, basis=basis[:, seen], signal=gram[-1, :-1] @ basis[:, seen] / singular)
