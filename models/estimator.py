"""The estimator that samples."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from ..analytic import AnalyticRegressor
from ..analytic.arrays import Seed
from ..analytic.base import BayesianRegressor
from ..analytic.fitted import Solved
from ..analytic.inputs import Rows, check_rows
from ..analytic.summary import Summary
from . import workflow
from .checks.report import CheckReport
from .diagnostics import Diagnostics
from .sampled import Sampled
from .settings import Settings


class MCMCRegressor(BayesianRegressor[Sampled]):
    """Bayesian linear regression by MCMC on a PyMC model, with a check against its analytic twin.

    The first five parameters are those of ``AnalyticRegressor``.

    Parameters
    ----------
    draws, tune, chains : int
        Draws kept and warm-up steps, per chain. ``tune=None`` suits the sampler.
    cores : int or None
        Chains run at once. The draws do not depend on it.
    sampler : "auto", "gibbs", "nuts" or "textbook"
        The fastest; Gibbs or NUTS on the summarised model; or the row-by-row model under ``pm.sample``.
    random_state : int, generator or None
        The same integer gives the same draws.
    progress : "auto" or bool
        A progress bar on standard error. "auto": only on a terminal.
    """

    def __init__(
        self,
        prior: Any = "gaussian",
        *,
        noise: Any = None,
        fit_intercept: bool = True,
        standardize: bool | str = "auto",
        unpenalized: Any = (),
        draws: int = 1000,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        sampler: str = "auto",
        random_state: Seed = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            prior, noise=noise, fit_intercept=fit_intercept, standardize=standardize, unpenalized=unpenalized
        )
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.cores = cores
        self.sampler = sampler
        self.random_state = random_state
        self.progress = progress

    def _new_state(self, data: Summary, rows: Rows | None) -> Sampled:
        return Sampled(data, self._specification(), self._features(), Settings.of(self), rows)

    @property
    def idata_(self) -> xr.DataTree:
        """The draws, for ArviZ: ``weights`` over ``feature``, ``intercept``, and the scales that were sampled."""
        return self.state_.tree

    @property
    def model_(self) -> Any:
        """The ``pm.Model`` that the draws come from."""
        return self.state_.model

    @property
    def diagnostics_(self) -> Diagnostics:
        """R-hat and ESS per parameter in ``table``, and ``warnings`` in plain words."""
        _ = self.idata_
        return self.state_.diagnostics

    @property
    def twin_(self) -> AnalyticRegressor:
        """The same model of the same data, solved without a sampler."""
        fitted = self.state_
        twin = AnalyticRegressor(**vars(fitted.specification))
        for name in {"n_features_in_", "feature_names_in_"} & set(vars(self)):
            setattr(twin, name, getattr(self, name))
        twin._state = Solved(fitted.data, fitted.specification, self._features())
        twin._state.prepared, twin._state.solution = fitted.prepared, fitted.solution
        return twin

    def check(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> CheckReport:
        """Verify that the draws are the posterior: density, posterior, predictive, MAP and diagnostics.

        With the training rows, the check also covers the summary that both twins share.
        """
        from .checks.own import check

        if X is None and (y is not None or sample_weight is not None):
            raise ValueError("check was given y or sample_weight without X. Pass the training X and y, or nothing.")
        return check(self.state_, None if X is None else check_rows(self, X, y, sample_weight, reset=False))

    def to_arviz(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Sequence[str] = workflow.GROUPS
    ) -> xr.DataTree:
        """A copy of ``idata_`` with these rows as ``observed_data``, and the ``groups`` that ArviZ's workflow needs.

        ``loo``, ``compare`` and LOO-PIT need training rows, or a sample of them; power-scaling needs them all.
        """
        rows = check_rows(self, X, y, sample_weight, reset=False)
        return workflow.extended(self.state_, rows, groups)
