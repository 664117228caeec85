"""What a fitted ``MCMCRegressor`` holds. The chains run when results are first read."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from ..analytic.interface import (
    Arguments,
    Draws,
    ParticlePosterior,
    ParticlesWithEffects,
    RobustParticles,
    RobustWithEffects,
    Rows,
    State,
    Summary,
    dense,
    warn,
)
from . import inference_data, progress
from .diagnostics import Diagnostics
from .inference_data import Chains
from .samplers import multilevel, student
from .samplers.coordinates import Coordinates
from .samplers.multilevel import LOCAL_VARIANCES
from .samplers.settings import TUNE, Settings
from .statement import Statement, state


class Sampled(State):
    def __init__(
        self, data: Summary, arguments: Arguments, features: list[str], settings: Settings, rows: Rows | None
    ) -> None:
        super().__init__(data, arguments, features)
        if (
            self.stated.multilevel
            and not self.stated.sparse
            and settings.sampler == "gibbs"
            and self.stated.block.prior.name not in LOCAL_VARIANCES
        ):
            settings = replace(settings, sampler="nuts", tune=max(settings.tune, TUNE["textbook"]))
        if self.stated.likelihood.needs_rows and settings.sampler == "gibbs" and not student.can_sample(self.stated):
            settings = replace(settings, sampler="nuts", tune=max(settings.tune, TUNE["textbook"]))
        self.settings = settings
        self._rows = None
        if rows is not None and settings.sampler == "textbook":
            self._rows = deepcopy(rows._replace(X=dense(rows.X)))  # The caller may change its arrays.

    def __getstate__(self) -> dict[str, Any]:
        """A PyMC model does not pickle, and the textbook one holds rows. Both are rebuilt from the summary."""
        return {name: value for name, value in vars(self).items() if name != "pymc_model"} | {"_rows": None}

    @property
    def is_summarised(self) -> bool:
        """Whether ``pymc_model`` is the summarised model, and not the plain one."""
        model = self.stated
        has_a_summary = not (model.multilevel or model.sparse or model.likelihood.needs_rows)
        return has_a_summary and self.settings.sampler != "textbook"

    @cached_property
    def coordinates(self) -> Coordinates:
        self._require_noise()
        return Coordinates(self.regression)

    def _require_noise(self) -> None:
        if self.regression.model.noiseless:
            raise ValueError(
                "The columns fit y exactly, so the posterior is a single point and cannot be sampled. "
                "Use the analytic estimator, or pass a known noise sd."
            )

    def statement(self, rows: Rows) -> Statement:
        """The model in the user's words, for plain.py."""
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
    def pymc_model(self) -> Any:
        from . import plain
        from .samplers import summarised

        if self.is_summarised:
            return summarised.build(self.coordinates)
        rows = self._rows or self.stand_in_rows()
        self._rows = None
        return plain.build(self.statement(rows), rows)

    def _sample(self) -> tuple[Chains, float]:
        """The chains, and the seconds that they took."""
        if self.settings.sampler == "gibbs" and self.stated.likelihood.needs_rows:
            return student.sample(self.regression, self.settings)
        if self.settings.sampler == "gibbs" and self.stated.multilevel:
            return multilevel.sample(self.regression, self.settings)
        if self.settings.sampler == "gibbs":
            from .samplers.gibbs.chains import sample

            return sample(self.coordinates, self.settings)
        from .samplers import nuts

        if self.is_summarised:
            return nuts.sample_summarised(self.coordinates, self.settings)
        return nuts.sample_textbook(self.regression, self.pymc_model, self.settings)

    @cached_property
    def record(self) -> xr.DataTree:
        """The sampler's run. Results and saved files come from this, and users never hold it."""
        chains, seconds = self._sample()
        with progress.if_slow("Diagnosing", self.settings.progress):
            self.diagnostics = Diagnostics.of(self.regression, chains)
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
        return self.record.copy(deep=True)

    @cached_property
    def chains(self) -> Chains:
        return inference_data.from_tree(self.regression, self.record)

    def draws(self, count: int) -> Draws:
        return self.chains.draws

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.of(self.regression, self.chains)

    @cached_property
    def posterior(self) -> ParticlePosterior:
        kind = ParticlesWithEffects if self.stated.groupings else ParticlePosterior
        if self.stated.likelihood.needs_rows:
            kind = RobustWithEffects if self.stated.groupings else RobustParticles
        return kind(self.regression, self.chains.draws)
