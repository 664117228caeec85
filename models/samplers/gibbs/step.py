"""The Gibbs sampler as a PyMC step method."""

from typing import Any, ClassVar

import numpy as np
from pymc.step_methods.compound import BlockedStep

from ....analytic.interface import Array, Seed, generator
from .chains import Chain


class GibbsStep(BlockedStep):  # type: ignore[misc]
    """Steps through a fitted estimator's ``model_``: ``pm.sample(model=m.model_, step=GibbsStep(estimator=m))``.

    ``MCMCRegressor`` runs the same transition itself, without ``pm.sample``'s cost per draw.
    """

    name = "bayestwin_gibbs"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"lp": (np.float64, []), "diverging": (bool, [])}

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return (
            super().__new__(cls, model=options["estimator"].model_) if "estimator" in options else object.__new__(cls)
        )

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), {}

    def __init__(self, *, estimator: Any, random_state: Seed = None) -> None:
        fitted = estimator.state_
        if fitted.settings.sampler == "textbook":
            raise ValueError("GibbsStep samples the summarised model. Fit with a sampler other than 'textbook'.")
        self.vars, self.rng, self.tune = estimator.model_.value_vars, generator(random_state), True
        self._coordinates, self._chain = fitted.coordinates, Chain(fitted.coordinates)

    def reset_tuning(self) -> None:
        self._chain, self.tune = Chain(self._coordinates), True

    def step(self, point: dict[str, Array]) -> tuple[dict[str, Array], list[dict[str, Any]]]:
        self._chain.move_to(self._coordinates.draws({name: np.asarray(v)[None] for name, v in point.items()}))
        draw, lp = self._chain.complete(self._chain.advance(1, self.tune, self.rng), self.rng)
        moved = {name: np.asarray(values[0]) for name, values in self._coordinates.points(draw).items()}
        return moved, [{"lp": lp[0], "diverging": False}]
