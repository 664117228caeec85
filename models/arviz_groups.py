"""The groups that ArviZ's workflow needs. They hold draws × rows numbers, so they are made on request."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import xarray as xr

from ..analytic.interface import (
    BASELINES,
    INTERCEPT,
    WEIGHTS,
    Array,
    Draws,
    Prediction,
    Rows,
    density,
    listed,
    prior_draws,
    simulated,
)
from . import inference_data
from .inference_data import BASELINE, FEATURE
from .state import Sampled

GROUPS = ("posterior_predictive", "log_likelihood", "log_prior", "prior", "prior_predictive")
_PER_ROW = {"posterior_predictive", "log_likelihood", "prior_predictive"}
_MOST_CELLS = 250_000_000
"""Two gigabytes."""


def extended(fitted: Sampled, rows: Rows, groups: Sequence[str], log_jacobian: Array) -> xr.DataTree:
    """A copy of the draws, with the rows and the named groups."""
    groups = [groups] if isinstance(groups, str) else list(groups)
    if unknown := set(groups) - set(GROUPS):
        raise ValueError(f"There is no group {listed(sorted(unknown))}. Choose among {listed(GROUPS)}.")
    draws = len(fitted.chains.draws.theta)
    copies = np.ceil(rows.each_count).sum()
    cells_per_row = draws if _PER_ROW.intersection(groups) else fitted.regression.size
    if copies * cells_per_row > _MOST_CELLS:
        raise ValueError(
            f"{copies:,.0f} rows × {draws:,} draws is over the limit of {_MOST_CELLS:,} numbers "
            f"per group. Pass a sample of at most {_MOST_CELLS // draws:,} rows."
        )
    nodes = {**fitted.tree.children, **fitted.record.children}  # With any groups that the user has added.
    datasets = {str(name): inference_data.copied(node.to_dataset()) for name, node in nodes.items()}
    maker = _Groups(fitted, *_unweighted(rows, log_jacobian))
    for name in ("observed_data", "constant_data", *groups):
        datasets[name] = getattr(maker, name)()
    return xr.DataTree.from_dict(datasets)


def _unweighted(rows: Rows, log_jacobian: Array) -> tuple[Rows, Array]:
    """ArviZ knows no weights. A count of 2.4 becomes three rows that share it."""
    copies = np.ceil(rows.each_count).astype(int)
    index = np.repeat(np.arange(len(copies)), copies)
    return rows.take(index)._replace(counts=rows.each_count[index] / copies[index]), log_jacobian[index]


class _Groups:
    """A method for each group, under ArviZ's name for it."""

    def __init__(self, fitted: Sampled, rows: Rows, log_jacobian: Array) -> None:
        self.regression = fitted.regression
        self.chains = fitted.chains
        self.rows = rows
        self.log_jacobian = log_jacobian
        self.predictive = fitted.posterior.predictive(rows.X)
        self.row = np.arange(len(rows.y))
        self.features = np.array(self.regression.model.features, dtype=object)
        self.posterior_rng, self.prior_rng = np.random.default_rng([fitted.settings.seed, 1]).spawn(2)

    @cached_property
    def prior_draws(self) -> Draws:
        return prior_draws(self.regression, self.chains.draws, self.prior_rng)

    def _simulated(self, draws: Draws, rng: np.random.Generator) -> Array:
        if not isinstance(self.predictive, Prediction):
            return simulated(self.regression, draws, self.rows, rng)
        root_precision = np.sqrt(self.rows.each_precision)
        return np.asarray(self.predictive.scaled(root_precision).given(draws, rng) / root_precision)

    def observed_data(self) -> xr.Dataset:
        return xr.Dataset({"y": ("row", self.rows.y)}, {"row": self.row})

    def constant_data(self) -> xr.Dataset:
        return xr.Dataset(
            {"X": (("row", FEATURE), self.rows.X[:, : len(self.features)])}, {"row": self.row, FEATURE: self.features}
        )

    def posterior_predictive(self) -> xr.Dataset:
        y = self._simulated(self.chains.draws, self.posterior_rng)
        return inference_data.dataset({"y": y}, self.chains.number, row=self.row)

    def log_likelihood(self) -> xr.Dataset:
        pointwise = density.pointwise_log_likelihood(self.regression, self.chains.draws, self.rows) + self.log_jacobian
        return inference_data.dataset({"y": self.rows.each_count * pointwise}, self.chains.number, row=self.row)

    def log_prior(self) -> xr.Dataset:
        """A flat variable has density 1."""
        regression, draws = self.regression, self.chains.draws
        terms = np.zeros(draws.theta.shape)
        terms[:, regression.penalised] = density.log_weight_priors(regression, draws)
        values = {WEIGHTS: regression.weights(terms), INTERCEPT: density.log_intercept_prior(regression, draws)}
        values |= density.log_hyperpriors(regression, draws)
        variables = {name: values[name] for name in inference_data.variable_names(regression) if name in values}
        if regression.model.added_trials:
            variables["added_trials"] = np.asarray(density.log_added_trials(regression, draws))
        dataset = inference_data.dataset(variables, self.chains.number, feature=self.features)
        if regression.model.baselines:
            of_baselines = {BASELINES: regression.baselines(terms)}
            coordinate = {BASELINE: np.array(regression.model.baselines, dtype=object)}
            dataset.update(inference_data.dataset(of_baselines, self.chains.number, **coordinate))
        for grouping, by_level in zip(
            regression.model.groupings, density.log_effect_priors(regression, draws), strict=True
        ):
            name, (level, _) = inference_data.effect_names(grouping)
            levels = {level: np.array(grouping.levels, dtype=object)}
            dataset[name] = inference_data.dataset({name: by_level}, self.chains.number, **levels)[name]
        return dataset

    def prior(self) -> xr.Dataset:
        everything = inference_data.parameters(self.regression, self.prior_draws, 1)
        return self._noting_the_borrowed(everything.drop_vars(self.improper).copy(deep=True))

    def prior_predictive(self) -> xr.Dataset:
        y = self._simulated(self.prior_draws, self.prior_rng)
        return self._noting_the_borrowed(inference_data.dataset({"y": y}, 1, row=self.row))

    @cached_property
    def improper(self) -> list[str]:
        model = self.regression.model
        names = [INTERCEPT] if model.flat_intercept else []
        if model.added_trials or (model.flat and (model.features or model.intercept_prior is None)):
            names.append(WEIGHTS)
        return names + [name for name, prior in model.hyperpriors.items() if not prior.proper]

    def _noting_the_borrowed(self, dataset: xr.Dataset) -> xr.Dataset:
        penalised = self.regression.model.penalised
        borrowed = list(self.improper)
        if penalised.any() and not penalised.all():
            borrowed.append("unpenalized weights")
        return dataset.assign_attrs(taken_from_posterior=", ".join(borrowed))
