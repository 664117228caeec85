"""Leave-one-out predictives of a multilevel model, with the row's own group effects learned without it.

At given scales that is exact, as in spectral/loo.py: a residual e and a leverage h give the predictive error
e / (1 − h), with variance σ² / (1 − h). Dividing each node's mass by that density gives the scales' posterior without
the row. A row that moves the scales beyond the nodes gets a low efficiency, and analytic/loo.py refits it.
"""

import math

import numpy as np

from ...arrays import blocks, log_sum_exp, one_thread
from ...data.rows import Rows
from ...posterior.distributions.mixture import standard_cdf, standard_logpdf
from ...posterior.loo import LeaveOneOut
from .conditional import moments
from .twin import MultilevelPosterior

_NODES = 2048
_NODES_WHERE_DEAR = 16
_DEAR = 2e7
"""The ``work`` of an elimination from which every row's moments at a node take a good part of a second."""


def leave_one_out(posterior: MultilevelPosterior, rows: Rows) -> LeaveOneOut:
    regression = posterior.regression
    most = _NODES_WHERE_DEAR if regression.levels.work > _DEAR else _NODES
    nodes, mass = np.arange(len(posterior.mass)), posterior.mass
    if len(nodes) > most:
        # Leaving a row out moves the scales toward their tails, so those get more than their share.
        chance = np.sqrt(mass) if most == _NODES else mass
        picks = np.searchsorted(np.cumsum(chance), (np.arange(most) + 0.5) / most * chance.sum())
        nodes, copies = np.unique(picks, return_counts=True)
        mass = copies * mass[nodes] / chance[nodes]
        mass /= mass.sum()

    given = posterior.given.take(nodes)
    log_density, pit, mean_error, worth = np.empty((4, len(rows.y)))
    for part in blocks(len(rows.y), max(len(nodes), len(regression.levels.within))):
        X = rows.X[part]
        with one_thread():
            line, variance = moments(regression, given, regression.rows(X), regression.members(X))
        # A row of count 0 was never in the fit, and gets its ordinary predictive.
        present = rows.each_count[part, None] > 0
        precision = rows.each_precision[part, None]
        slack = np.where(present, np.maximum(1 - precision * variance.T, 1e-15), 1.0)
        error = (rows.y[part] - line).T / slack
        spread = np.where(present, 1 / (precision * slack), 1 / precision + variance.T)

        df = posterior.df
        noise_variance = posterior.noise[nodes] ** 2
        if math.isfinite(df):
            without = np.maximum(df * noise_variance - error**2 / spread, 1e-15 * df * noise_variance) / (df - 1)
            noise_variance = np.where(present, without, noise_variance)
        scale = np.sqrt(noise_variance * spread)
        z = error / scale
        at_nodes = np.where(present, standard_logpdf(z, df - 1), standard_logpdf(z, df)) - np.log(scale)
        log_mass = np.log(mass) - np.where(present, at_nodes, 0.0)
        log_mass -= log_sum_exp(log_mass)[:, None]
        log_density[part] = log_sum_exp(log_mass + at_nodes)
        pit[part] = np.vecdot(np.exp(log_mass), np.where(present, standard_cdf(z, df - 1), standard_cdf(z, df)))
        mean_error[part] = np.vecdot(np.exp(log_mass), error)
        worth[part] = 1 / (np.exp(2 * log_mass) / mass).sum(axis=1)
    return LeaveOneOut(log_density, pit, mean_error, rows.each_count, "exact given the scales", worth)
