"""What a fitted ``MCMCRegressor`` holds. The chains run when results are first read."""

from functools import cached_property
from importlib.metadata import version
from typing import Any

import xarray as xr

from ..analytic.errors import warn
from ..analytic.fitted import Fitted
from ..analytic.inputs import Rows
from ..analytic.particles import ParticlePosterior
from ..analytic.problem import Draws
from ..analytic.resolved import Specification
from ..analytic.summary import Summary
from . import trace
from .coordinates import Coordinates
from .diagnostics import Diagnostics
from .settings import Settings


class Sampled(Fitted):
    def __init__(
        self, data: Summary, specification: Specification, features: list[str], settings: Settings, rows: Rows | None
    ) -> None:
        super().__init__(data, specification, features)
        self.settings = settings
        self._rows = rows if settings.sampler == "textbook" else None

    def __getstate__(self) -> dict[str, Any]:
        """A PyMC model does not pickle, and the textbook one holds rows. Both are rebuilt from the summary."""
        return {name: value for name, value in vars(self).items() if name != "model"} | {"_rows": None}

    @cached_property
    def coordinates(self) -> Coordinates:
        if self.problem.prior.noise == 0.0:
            raise ValueError(
                "The columns fit y exactly, so the posterior is a single point and cannot be sampled. "
                "Use the analytic estimator, or pass a known noise sd."
            )
        return Coordinates(self.problem)

    @cached_property
    def model(self) -> Any:
        from . import summarised, textbook

        if self.settings.sampler != "textbook":
            return summarised.build(self.coordinates)
        rows, self._rows = self._rows or self.data.equivalent_rows(), None
        return textbook.build(self.coordinates.problem.prior, *rows)

    @cached_property
    def tree(self) -> xr.DataTree:
        settings = self.settings
        if settings.sampler == "gibbs":
            from .gibbs.chains import sample

            chains, seconds = sample(self.coordinates, settings)
        else:
            from . import nuts

            if settings.sampler == "nuts":
                chains, seconds = nuts.sample_summarised(self.coordinates, settings)
            else:
                chains, seconds = nuts.sample_textbook(self.problem, self.model, settings)
        attrs = {"sampler": settings.sampler, "tuning_steps": settings.tune, "sampling_time": seconds}
        attrs |= {"inference_library": "bayestwin", "inference_library_version": version("bayestwin")}
        self.diagnostics = Diagnostics.of(self.problem, chains)
        for message in self.diagnostics.warnings:
            warn(message)
        return trace.as_tree(self.problem, chains, attrs)

    @property
    def chains(self) -> trace.Chains:
        """Read from the tree each time, so that a check sees what ArviZ sees."""
        return trace.from_tree(self.problem, self.tree)

    def draws(self, count: int) -> Draws:
        return self.posterior.draws

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.of(self.problem, self.chains)

    @cached_property
    def posterior(self) -> ParticlePosterior:
        return ParticlePosterior(self.problem, self.chains.draws)
