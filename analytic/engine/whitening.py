"""Coordinates z in which the Gaussian twin's posterior, at given scales, is standard normal."""

import numpy as np

from ..arrays import Array, Scales
from ..model import NOISE_SD
from ..regression import Regression
from .conditional import Given
from .intercept import SpectralWithIntercept
from .space import to_ratios
from .spectral import directions


class Whitening:
    """θ = m(scales) + L(scales)·z, one set of scales per row. z has the flat coefficients first.

    L is symmetric in u, so z_j stays as close to weight j as the data allow.
    """

    def __init__(self, regression: Regression, scales: Scales) -> None:
        block = regression.model.block
        self.regression = regression
        self.flat = len(regression.spectrum.flat_factor)
        self.noise = scales[NOISE_SD][:, None]
        self.scale = block.prior.standard_sd * block.absolute_scale(scales)[:, None]
        self.mean, variance = directions(regression.spectrum, (self.scale / self.noise)[:, 0])
        self.sd = self.noise * np.sqrt(variance)
        self._narrowing = None
        if regression.intercept_row is not None:
            given = Given(to_ratios(regression.model, scales), block.prior.standard_sd**2)
            self._narrowing = SpectralWithIntercept(regression, given).narrowing

    def _stretch(self, values: Array, power: int, shift: Array | float = 0.0) -> Array:
        """By sd^power along each seen direction, where ``shift`` is then added, and by scale^power along the rest."""
        spectrum = self.regression.spectrum
        seen = values @ spectrum.basis
        if spectrum.full_rank:
            return np.asarray((shift + seen * self.sd**power) @ spectrum.basis.T)
        everywhere = self.scale**power
        return np.asarray((shift + seen * (self.sd**power - everywhere)) @ spectrum.basis.T + everywhere * values)

    def units(self, z: Array) -> Array:
        """u, from the part of z that belongs to the penalised weights, where the intercept is flat."""
        return self._stretch(z, 1, shift=self.mean)

    def theta(self, z: Array) -> Array:
        if self._narrowing:
            z = self._narrowing.shift / self.noise + self._narrowing.stretched(z)
        return self.regression.expand(self.units(z[:, self.flat :]), self.noise * z[:, : self.flat])

    def z(self, theta: Array) -> Array:
        u = self.regression.units(theta) - self.mean @ self.regression.spectrum.basis.T
        z = np.hstack([self.regression.flat_error(theta) / self.noise, self._stretch(u, -1)])
        return self._narrowing.stretched(z - self._narrowing.shift / self.noise, -1) if self._narrowing else z

    def gradient(self, gradient: Array) -> Array:
        """A gradient with respect to θ, restated with respect to z."""
        _, penalised, flat = self.regression.project(gradient)
        by_z = np.hstack([self.noise * flat, self._stretch(penalised, 1)])
        return self._narrowing.stretched(by_z) if self._narrowing else by_z

    @property
    def log_jacobian(self) -> Array:
        """log |det L|, up to a constant."""
        spectrum = self.regression.spectrum
        unseen = len(spectrum.basis) - spectrum.rank
        others = self.flat * np.log(self.noise) + unseen * np.log(self.scale)
        if self._narrowing:
            others = others + np.log(self._narrowing.sd)
        return np.asarray(np.log(self.sd).sum(axis=1) + others[:, 0])
