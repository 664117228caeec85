"""The estimator that needs no sampler."""

from typing import Any

import numpy as np

from .arguments import Arguments
from .arrays import Array
from .data.rows import Rows
from .data.summary import Summary
from .errors import listed
from .loo import leave_one_out
from .posterior.accuracy import Accuracy
from .regressor import BayesianRegressor
from .state import Solved


class AnalyticRegressor(BayesianRegressor[Solved]):
    """Bayesian regression by closed forms, quadrature and, for the Laplace prior, corrected EP.

    Parameters
    ----------
    prior : "auto", "gaussian", "laplace", "horseshoe", "spike-and-slab", "flat", or an object such as ``Gaussian``
        The prior on the weights. "auto" is weak where the rows can estimate each weight, and otherwise "gaussian".
        That and "laplace" are Bayesian ridge and lasso, whose scale is learned from the data, in any units.
    noise : float, scale prior, "evidence" or None
        A known noise sd, or how to learn it. ``None`` is p(σ) ∝ 1/σ.
    intercept_prior : ``Gaussian(mean, scale)`` or None
        The prior of the intercept as it is reported, at X = 0, in the units of y. ``None`` is flat.
    fit_intercept : bool
        Whether there is an intercept.
    standardize : "auto" or bool
        Whether each weight's prior scale is divided by its column's sd. "auto": only if it is learned.
    unpenalized : names or positions
        Columns that get a flat prior.
    likelihood : "normal", "student", or an object such as ``StudentT``
        The distribution of the noise. Student's t discounts outlying rows.
    weight_kind : "counts", "precision", "sampling" or None
        What a sample weight of 3 means: the row three times; a row whose noise has a third of the variance; or one
        that stands for three times as much of a population. ``None`` takes whole numbers as counts, and no others.
    """

    def _new_state(self, data: Summary, arguments: Arguments, rows: Rows | None) -> Solved:
        return Solved(data, arguments, self.feature_names())

    @property
    def accuracy_(self) -> Accuracy:
        """How the answer was obtained, and bounds on its numerical error."""
        return self.state_.solution.components.accuracy

    @property
    def log_evidence_(self) -> float:
        """log p(y | X), with density 1 for flat terms and 1/σ for Jeffreys'. ``nan`` if nothing has a proper prior."""
        return self.state_.solution.components.log_evidence

    def loo(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """The log predictive density of each training row, shape (n,), with one count of it removed.

        Standardisation, hyperpriors and "evidence" values stay as fitted. For Gaussian and flat priors.
        A row that alone determines a flat coefficient gets −inf. Under sampling weights the whole row is removed.
        Then, and for an outcome such as counts, the values have the small Monte Carlo error of importance sampling.
        """
        if not self.state_.has_exact_loo and not self.state_.stated.outcome:
            raise ValueError(
                "loo has a closed form only for Gaussian and flat priors under normal noise. For any other model, "
                "use arviz_stats.loo on MCMCRegressor.to_arviz(X, y)."
            )
        if self.state_.regression.model.noiseless:
            raise ValueError("The columns fit y exactly, so there is no predictive density. Pass a known noise sd.")
        rows = self.observed_rows(X, y, sample_weight)
        if self.state_.data.mismatch(rows) > 1:
            raise ValueError(
                "These are not the rows that the model was fitted to. Pass the same X, y and sample_weight, "
                "with every batch, in any order."
            )
        if rows.has_fractions and self.state_.arguments.weight_kind != "sampling":
            raise ValueError("loo removes one count of a row, so each sample_weight must be 0, or at least 1.")
        loo = leave_one_out(self.state_, rows)
        if loo.unreliable.any():
            raise ValueError(
                f"The model cannot be fitted without the row at position {listed(np.flatnonzero(loo.unreliable))}, "
                "as when the other rows fit y exactly. Check that row, or pass a known noise sd."
            )
        return loo.log_density
