"""The noise sd's part in the likelihood of a model whose weights are integrated out:  σ^−dof · exp(−r² / 2σ²)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, poch

from ...arrays import Array
from ...model import NOISE_SD, Model
from ...priors.scales import Conjugate


def conjugate_prior(model: Model) -> Conjugate | None:
    """The noise's prior, if σ can be integrated out in closed form."""
    return model.noise if isinstance(model.noise, Conjugate) and model.block.relative else None


def free_scales(model: Model) -> list[str]:
    """Those that are left to integrate over numerically."""
    return [name for name in model.hyperpriors if name != NOISE_SD or not conjugate_prior(model)]


class Noise(NamedTuple):
    """σ is ``sd``; or it is integrated over a ``prior`` that is conjugate, and then σ² = r² / χ²(dof)."""

    dof: float
    prior: Conjugate | None
    sd: Array | float

    def _posterior(self, squares: Array) -> tuple[float, Array]:
        assert self.prior is not None
        df, prior_squares = self.prior.pseudo_data
        return self.dof + df, squares + prior_squares

    def log_likelihood(self, squares: Array) -> Array:
        if self.prior is None:
            return np.asarray(squares * (-0.5 / self.sd**2) - self.dof * np.log(self.sd))
        df, squares = self._posterior(squares)
        constant = self.prior.log_constant + math.lgamma(df / 2) + (df / 2 - 1) * math.log(2)
        return np.asarray(constant - df / 2 * np.log(squares))

    def moments(self, squares: Array) -> Array:
        """The means of σ and σ². Where one does not exist, a finite number stands in, which is never reported."""
        if self.prior is None:
            return np.stack([np.full(squares.shape, self.sd), np.full(squares.shape, self.sd**2)])
        df, squares = self._posterior(squares)
        root_factor = poch(df / 2, -0.5) / math.sqrt(2) if df > 1 else 1.0
        return np.stack([root_factor * np.sqrt(squares), squares / (df - 2 if df > 2 else 1.0)])

    def quantile(self, squares: Array, levels: Array) -> Array:
        if self.prior is None:
            return np.full(squares.shape, self.sd)
        df, squares = self._posterior(squares)
        return np.asarray(np.sqrt(squares / chdtri(df, levels)))
