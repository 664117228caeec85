"""The estimator that needs no sampler."""

from typing import Any

import numpy as np

from .arrays import Array
from .base import BayesianRegressor
from .fitted import Solved
from .gaussian import GaussianPosterior
from .inputs import Rows
from .loo import LeaveOneOut, leave_one_out
from .posterior import Accuracy
from .summary import Summary


class AnalyticRegressor(BayesianRegressor[Solved]):
    """Bayesian linear regression by closed forms, quadrature and, for the Laplace prior, corrected EP.

    Parameters
    ----------
    prior : "gaussian", "laplace", "flat", or a ``Gaussian``, ``Laplace`` or ``Flat``
        The prior on the weights. The two words learn its scale from the data, in any units.
    noise : float, scale prior, "evidence" or None
        A known noise sd, or how to learn it. ``None`` is p(σ) ∝ 1/σ.
    fit_intercept : bool
        Whether there is an intercept. Its prior is flat.
    standardize : "auto" or bool
        Whether each weight's prior scale is divided by its column's sd. "auto": only if it is learned.
    unpenalized : names or positions
        Columns that get a flat prior.
    """

    def _new_state(self, data: Summary, rows: Rows | None) -> Solved:
        return Solved(data, self._specification(), self._features())

    @property
    def accuracy_(self) -> Accuracy:
        """How the answer was obtained, and bounds on its numerical error."""
        return self.state_.solution.accuracy

    @property
    def log_evidence_(self) -> float:
        """log p(y | X), with density 1 for flat terms and 1/σ for Jeffreys'. ``nan`` if all weights are flat."""
        return self.state_.solution.log_evidence

    def loo(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """The log predictive density of each training row, shape (n,), with one count of it removed.

        Standardisation, hyperpriors and "evidence" values stay as fitted. For Gaussian and flat priors.
        """
        return self._leave_one_out(X, y, sample_weight).log_density

    def _leave_one_out(self, X: Any, y: Any, sample_weight: Any) -> LeaveOneOut:
        solution = self.state_.solution
        if not isinstance(solution, GaussianPosterior):
            raise ValueError(
                "loo has a closed form only for Gaussian and flat priors. For the Laplace prior, "
                "use arviz_stats.loo on MCMCRegressor.to_arviz(X, y)."
            )
        if self.prior_.noise == 0.0:
            raise ValueError("The columns fit y exactly, so there is no predictive density. Pass a known noise sd.")
        X, y, counts = self._training_rows(X, y, sample_weight)
        counts = np.ones(len(y)) if counts is None else counts
        if ((counts > 0) & (counts < 1)).any():
            raise ValueError("loo removes one count of a row, so each sample_weight must be 0, or at least 1.")
        return leave_one_out(solution, X, y, counts)
