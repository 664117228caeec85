"""What noise with heavy tails changes about whether the posterior and its moments exist.

Toward a large σ its tails are those of normal noise. But it can give up on some rows and fit the rest exactly: if k
of n rows lie on one plane of rank p, and the noise has the moments below order ν, the posterior of log σ goes as
σ^(p − k + ν(n − k)) toward 0.
"""

import numpy as np

from ...arrays import EPSILON, Array
from ...errors import ImproperPosteriorError
from ...model import NOISE_SD
from ...priors.scales import EVIDENCE, FlooredJeffreys
from ...regression import Regression
from .rowwise import Rowwise

_EXACT = 1e3 * EPSILON
"""Residuals this small, beside the terms that were subtracted to give them, are rounding."""


def require_supported(regression: Regression) -> None:
    """What can be told without a search."""
    spectrum = regression.spectrum
    if EVIDENCE in regression.model.scales.values():
        title = regression.model.likelihood.title
        raise ValueError(f"'evidence' needs normal noise. Under {title} noise, give the scale a prior or a value.")
    if not spectrum.residual and spectrum.dof - spectrum.rank >= max(_resistance(regression), 1):
        raise _collapse(regression, regression.data.count)


def require_no_collapse(rowwise: Rowwise, residuals: Array) -> None:
    """Refuse if the rows nearest to a fit, which has these residuals, are enough to take σ to 0."""
    order = np.argsort(np.abs(residuals))
    on_plane = np.cumsum(rowwise.counts[order])
    pressure = (
        on_plane
        - min(rowwise.model.tail_power, 1 / EPSILON) * (on_plane[-1] - on_plane)
        - _resistance(rowwise.regression)
    )
    enough = np.flatnonzero((pressure >= rowwise.size) & (on_plane > rowwise.size))
    if not len(enough):
        return
    nearest = order[: enough[0] + 1]
    lengths = np.linalg.norm(rowwise.A, axis=0)
    A, y = rowwise.A[nearest] / np.where(lengths > 0, lengths, 1.0), rowwise.y[nearest]
    fit = np.linalg.lstsq(A, y)[0]
    terms = np.abs(A) @ np.abs(fit) + np.abs(rowwise.rows.y * np.sqrt(rowwise.rows.each_precision))[nearest]
    if np.abs(y - A @ fit).max() <= _EXACT * terms.max():
        raise _collapse(rowwise.regression, on_plane[enough[0]])


def _resistance(regression: Regression) -> float:
    """The power of σ at which its prior falls toward 0. The default's floor is too low to count."""
    prior = regression.model.hyperpriors.get(NOISE_SD)
    if prior is None:
        return np.inf
    return 0.0 if isinstance(prior, FlooredJeffreys) else prior.decay[0]


def _collapse(regression: Regression, fitted: float) -> ImproperPosteriorError:
    return ImproperPosteriorError(
        f"The columns fit at least {fitted:,.0f} of the {regression.data.count:,.0f} rows exactly, so "
        f"{regression.model.likelihood.title} noise shrinks to 0 and takes any others for outliers. "
        f"Pass a known noise sd,{' a larger fixed df,' * bool(regression.model.shapes)} or use normal noise."
    )
