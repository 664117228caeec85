"""What Student-t noise changes about whether the posterior and its moments exist.

Toward a large σ its tails are those of normal noise. But it can give up on some rows and fit the rest exactly: if k
of n rows lie on one plane of rank p, the posterior of log σ goes as σ^(p − k + ν(n − k)) toward 0.
"""

import numpy as np

from ...arrays import EPSILON, Array
from ...errors import ImproperPosteriorError
from ...model import NOISE_SD
from ...posterior.robust import least_df
from ...priors.scales import EVIDENCE, FlooredJeffreys
from ...regression import Regression
from .dense import Dense

_EXACT = 1e3 * EPSILON
"""Residuals this small, beside the terms that were subtracted to give them, are rounding."""


def require_supported(regression: Regression) -> None:
    """What can be told without a search."""
    spectrum = regression.spectrum
    if EVIDENCE in regression.model.scales.values():
        raise ValueError("'evidence' needs normal noise. Under Student-t noise, give the scale a prior or a value.")
    if not spectrum.residual and spectrum.dof - spectrum.rank >= max(_resistance(regression), 1):
        raise _collapse(regression.data.count, regression.data.count)


def require_no_collapse(dense: Dense, residuals: Array) -> None:
    """Refuse if the rows nearest to a fit, which has these residuals, are enough to take σ to 0."""
    order = np.argsort(np.abs(residuals))
    on_plane = np.cumsum(dense.counts[order])
    pressure = on_plane - least_df(dense.model) * (dense.count - on_plane) - _resistance(dense.regression)
    enough = np.flatnonzero((pressure >= dense.size) & (on_plane > dense.size))
    if not len(enough):
        return
    nearest = order[: enough[0] + 1]
    lengths = np.linalg.norm(dense.A, axis=0)
    A, y = dense.A[nearest] / np.where(lengths > 0, lengths, 1.0), dense.y[nearest]
    fit = np.linalg.lstsq(A, y)[0]
    terms = np.abs(A) @ np.abs(fit) + np.abs(dense.rows.y * np.sqrt(dense.rows.each_precision))[nearest]
    if np.abs(y - A @ fit).max() <= _EXACT * terms.max():
        raise _collapse(on_plane[enough[0]], dense.count)


def _resistance(regression: Regression) -> float:
    """The power of σ at which its prior falls toward 0. The default's floor is too low to count."""
    prior = regression.model.hyperpriors.get(NOISE_SD)
    if prior is None:
        return np.inf
    return 0.0 if isinstance(prior, FlooredJeffreys) else prior.decay[0]


def _collapse(fitted: float, count: float) -> ImproperPosteriorError:
    return ImproperPosteriorError(
        f"The columns fit at least {fitted:,.0f} of the {count:,.0f} rows exactly, so Student-t noise shrinks to 0 and "
        "takes any others for outliers. Pass a known noise sd, a larger fixed df, or use normal noise."
    )
