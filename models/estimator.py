"""The estimator that samples."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..analytic import AnalyticRegressor
from ..analytic.interface import AUTO, Arguments, Array, BayesianRegressor, Rows, Seed, Summary
from . import arviz_groups, progress
from .checks.report import CheckReport
from .diagnostics import Diagnostics
from .samplers.settings import Settings
from .state import Sampled


class MCMCRegressor(BayesianRegressor[Sampled]):
    """Bayesian regression by MCMC on a PyMC model, with a check against its analytic twin.

    The first eight parameters are those of ``AnalyticRegressor``.

    Parameters
    ----------
    draws, tune, chains : int
        Draws kept and warm-up steps, per chain. ``tune=None`` suits the sampler. ``draws=None`` is 1,000, and if R-hat
        or ESS shows those to be too few, the chains run again with up to 8,000. Very many group effects get fewer.
    cores : int or None
        Chains that a compiled kernel or NUTS runs at once. The draws do not depend on it.
    sampler : "auto", "gibbs", "nuts" or "textbook"
        The fastest; our own; or NUTS on the plain model, with a few rows that have the data's summary or with all.
    random_state : int, generator or None
        The same integer gives the same draws.
    progress : "auto" or bool
        A progress bar on standard error. "auto": only on a terminal.
    """

    def __init__(
        self,
        prior: Any = AUTO,
        *,
        noise: Any = None,
        intercept_prior: Any = None,
        fit_intercept: bool = True,
        standardize: bool | str = "auto",
        unpenalized: Any = (),
        likelihood: Any = "normal",
        weight_kind: str | None = None,
        draws: int | None = None,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        sampler: str = "auto",
        random_state: Seed = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            prior,
            noise=noise,
            intercept_prior=intercept_prior,
            fit_intercept=fit_intercept,
            standardize=standardize,
            unpenalized=unpenalized,
            likelihood=likelihood,
            weight_kind=weight_kind,
        )
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.cores = cores
        self.sampler = sampler
        self.random_state = random_state
        self.progress = progress

    def _new_state(self, data: Summary, arguments: Arguments, rows: Rows | None) -> Sampled:
        return Sampled(data, arguments, self.feature_names(), partial(Settings.of, self), rows)

    @property
    def idata_(self) -> xr.DataTree:
        """The draws, for ArviZ: ``weights`` over ``feature``, ``intercept``, the sampled scales, and any effects."""
        return self.state_.tree

    @property
    def model_(self) -> Any:
        """The plain ``pm.Model``, whose posterior every sampler draws from.

        Under normal noise and any sampler but "textbook", it observes a few made-up rows with the data's summary.
        For the model of the real rows, to change or predict from, call ``pymc_model``.
        """
        return self.state_.plain_model.model

    @property
    def diagnostics_(self) -> Diagnostics:
        """R-hat and ESS per parameter in ``table``, and ``warnings`` in plain words."""
        _ = self.state_.record
        return deepcopy(self.state_.diagnostics)

    @property
    def twin_(self) -> AnalyticRegressor:
        """The same model of the same data, solved without a sampler."""
        fitted = self.state_
        fitted.data.require_whole()
        names = getattr(self, "feature_names_in_", None)
        twin = AnalyticRegressor(**deepcopy(fitted.arguments.parameters)).restore(fitted.data, fitted.arguments, names)
        twin.state_.prepared = fitted.prepared
        twin.state_.solution = fitted.solution
        return twin

    def check(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> CheckReport:
        """Verify that the draws are the posterior of the plain PyMC model, and that what is reported follows from them.

        With the training rows, the check also covers the summary that both twins share.
        """
        return self.check_as(self, X, y, sample_weight)

    def check_as(self, model: Any, X: Any, y: Any, sample_weight: Any, **options: Any) -> CheckReport:
        """For the rest of bayestwin: the check of a model around this one, with any ``options`` of ``Request``."""
        from .checks.own import Request, check

        self.state_.data.require_whole()
        if X is None and (y is not None or sample_weight is not None):
            raise ValueError("check was given y or sample_weight without X. Pass the training X and y, or nothing.")
        with progress.if_slow("Checking", self.progress):
            return check(self, Request(model, X, y, sample_weight, **options))

    def to_arviz(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Sequence[str] = arviz_groups.GROUPS,
        log_jacobian: Array | float = 0.0,
    ) -> xr.DataTree:
        """A copy of ``idata_`` with these rows as ``observed_data``, and the ``groups`` that ArviZ's workflow needs.

        ``loo``, ``compare`` and LOO-PIT need training rows, or a sample of them; power-scaling needs them all.
        If y is a transform of the outcome, ``log_jacobian`` holds each row's log slope, which ``log_likelihood`` gains.
        """
        rows = self.observed_rows(X, y, sample_weight)
        return arviz_groups.extended(self.state_, rows, groups, np.broadcast_to(log_jacobian, rows.y.shape))
