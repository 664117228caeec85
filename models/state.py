"""What a fitted ``MCMCRegressor`` holds. The chains run when results are first read, as ``fit`` does."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from ..analytic.interface import (
    Arguments,
    Draws,
    Guide,
    Model,
    OutcomeTwin,
    Particles,
    Posterior,
    Rows,
    Sampler,
    State,
    Summary,
    dense,
    require_resolvable,
    warn,
)
from . import inference_data, progress
from .diagnostics import Diagnostics
from .inference_data import Chains
from .samplers import jumps, sweep
from .samplers.gibbs import chains as gibbs
from .samplers.settings import TUNE, Settings

if TYPE_CHECKING:
    from .statement import Statement


class Built(NamedTuple):
    model: Any
    statement: "Statement"
    contents: dict[str, bytes]
    """Of the model as it was built. Users may change it."""


class Sampled(State):
    def __init__(
        self,
        data: Summary,
        arguments: Arguments,
        features: list[str],
        settings: Callable[[Model], Settings],
        rows: Rows | None,
    ) -> None:
        super().__init__(data, arguments, features)
        self.settings = settings(self.stated)
        self._rows = None
        if rows is not None and self.settings.sampler == "textbook":
            self._rows = deepcopy(rows._replace(X=dense(rows.X)))  # The caller may change its arrays.

    def __getstate__(self) -> dict[str, Any]:
        """A PyMC model does not pickle, and the textbook one holds rows. Both are rebuilt from the summary."""
        return {name: value for name, value in vars(self).items() if name != "plain_model"} | {"_rows": None}

    @cached_property
    def guide(self) -> Guide:
        self._require_noise()
        return self.plan.accelerators.guide(self.regression)

    def _require_noise(self) -> None:
        if self.regression.model.noiseless:
            raise ValueError(
                "The columns fit y exactly, so the posterior is a single point and cannot be sampled. "
                "Use the analytic estimator, or pass a known noise sd."
            )

    def statement(self, rows: Rows) -> "Statement":
        """The model in the user's words, for plain.py."""
        from .statement import state

        self._require_noise()
        return state(self.arguments, rows, self.stated.features, self.estimates)

    def stand_in_rows(self) -> Rows:
        """Made-up rows on which the plain model is the fitted one.

        A default group sd rests on the precisions' geometric mean. So each equivalent row becomes two halves, whose
        precisions have the real rows' arithmetic and geometric means.
        """
        data = self.data
        rows = data.equivalent_rows()
        if data.rows is not None or not self.stated.multilevel:
            return rows
        product = np.exp(2 * data.log_precision / data.count)
        high = data.mean_precision + np.sqrt(max(data.mean_precision**2 - product, 0.0))
        counts = rows.each_weight / (2 * data.mean_precision)
        precision = np.repeat([high, product / high], len(counts))
        return Rows(np.tile(rows.X, (2, 1)), np.tile(rows.y, 2), np.tile(counts, 2), precision)

    @cached_property
    def plain_model(self) -> Built:
        from . import plain

        rows = self._rows or self.stand_in_rows()
        self._rows = None
        statement = self.statement(rows)
        model = plain.build(statement, rows)
        return Built(model, statement, plain.contents(model))

    def _sample(self) -> tuple[Chains, float]:
        """The chains, and the seconds that they took."""
        self.settings.require_room(self.stated)
        self._require_noise()
        require_resolvable(self.data)
        if self.settings.sampler == "gibbs" and self.plan.sampler is Sampler.JUMPS:
            twin = self.solution.components if self.has_twin else None
            if isinstance(twin, OutcomeTwin) and twin.efficiency > jumps.LEAST_EFFICIENCY:
                return sweep.sample(self.regression, self.settings, partial(jumps.by_jumps, twin))
            self.settings = replace(self.settings, sampler="nuts", tune=max(self.settings.tune, TUNE["nuts"]))
        if self.settings.sampler != "gibbs":
            from .samplers import nuts

            return nuts.sample(self.regression, self.plain_model.model, self.settings)
        if self.plan.sampler is Sampler.KERNEL:
            return gibbs.sample(self.guide, self.settings)
        run = sweep.by_the_scales if self.plan.sampler is Sampler.SCALES else sweep.by_sweeps
        return sweep.sample(self.regression, self.settings, run)

    @cached_property
    def record(self) -> xr.DataTree:
        """The sampler's run. Results and saved files come from this, and users never hold it."""
        seconds = 0.0
        settings: Settings | None = self.settings
        while settings:  # Only the diagnostics decide, so a longer run is no second try at the check.
            self.settings = settings
            chains, spent = self._sample()
            seconds += spent
            with progress.if_slow("Diagnosing", self.settings.progress):
                self.diagnostics = Diagnostics.of(self.regression, chains)
            settings = self.settings.lengthened(self.diagnostics.shortfall, self.stated)
        for message in self.diagnostics.warnings:
            warn(message)
        attrs = {
            "sampler": self.settings.sampler,
            "tuning_steps": self.settings.tune,
            "sampling_time": seconds,
            "inference_library": "bayestwin",
            "inference_library_version": version("bayestwin"),
        }
        return inference_data.as_tree(self.regression, chains, attrs)

    @cached_property
    def tree(self) -> xr.DataTree:
        """The user's copy of the record, which ArviZ may add groups to. The check reads this one."""
        groups = {name: inference_data.copied(node.to_dataset()) for name, node in self.record.children.items()}
        return xr.DataTree.from_dict(groups)

    @cached_property
    def chains(self) -> Chains:
        return inference_data.from_tree(self.regression, self.record)

    def draws(self, count: int, *, effects: bool = True) -> Draws:
        return self.chains.draws

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.of(self.regression, self.chains)

    @cached_property
    def posterior(self) -> Posterior[Particles]:
        return Posterior(Particles(self.regression, self.chains.draws))
