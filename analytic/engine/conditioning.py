"""Choosing the form of the conditional posterior by the model's structure."""

import numpy as np

from ..regression import Regression
from .by_level.conditional import ByLevel
from .conditional import Conditional, Given
from .intercept import SpectralWithIntercept
from .spectral import Spectral


def condition(regression: Regression, given: Given) -> Conditional:
    """Where all the weights have one variance, one SVD serves every scale. Otherwise each needs a factorisation."""
    if regression.model.multilevel or isinstance(given.local, np.ndarray):
        return ByLevel(regression, given)
    return Spectral(regression, given) if regression.intercept_row is None else SpectralWithIntercept(regression, given)
