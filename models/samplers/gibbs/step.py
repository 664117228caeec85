"""The Gibbs sampler as a PyMC step method."""

from typing import Any, ClassVar

import numpy as np
from pymc.step_methods.compound import BlockedStep

from ....analytic.interface import Array, Sampler, Seed, density, generator, listed
from ... import plain
from ...inference_data import variables_of
from .chains import starting_point
from .kernels import kernel_for


class GibbsStep(BlockedStep):  # type: ignore[misc]
    """Steps through a fitted estimator's ``model_``: ``pm.sample(model=m.model_, step=GibbsStep(estimator=m))``.

    ``MCMCRegressor`` runs the same transition itself, without ``pm.sample``'s cost per draw. The transition is derived
    for that one density, so a ``model_`` that has gained a variable or a potential, or other data, is refused. It moves
    every variable, and starts each chain from a point of its own.
    """

    name = "bayestwin_gibbs"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"lp": (np.float64, []), "diverging": (bool, [])}

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if "estimator" not in options:  # The step is being unpickled, in another chain's process.
            return object.__new__(cls)
        return super().__new__(cls, model=options["estimator"].model_)

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), {}

    def __init__(self, *, estimator: Any, random_state: Seed = None) -> None:
        fitted = estimator.state_
        if fitted.plan.sampler is not Sampler.KERNEL or fitted.stated.sparse:
            raise ValueError(
                "GibbsStep needs a compiled Gibbs kernel: normal noise, built-in priors that are not sparse or "
                "Uniform, no prior on the intercept, and no group effects or smooths. For this model, let pm.sample "
                "choose its own steps."
            )
        self._guide = fitted.guide
        self._kernel = kernel_for(self._guide)
        self._model = estimator.model_
        self._statement, self._as_built = fitted.plain_model[1:]
        self._require_unchanged_model()
        self.rng = generator(random_state)
        self.reset_tuning()

    @property
    def vars(self) -> Any:
        """``pm.sample`` asks for these before it starts, so a change made after the step was built is seen too."""
        self._require_unchanged_model()
        return self._model.value_vars

    def _require_unchanged_model(self) -> None:
        now = plain.contents(self._model).items()
        if changed := {name for name, _ in now ^ self._as_built.items()}:
            raise ValueError(
                f"GibbsStep can sample only the model that was fitted, and model_ now differs from it in "
                f"{listed(sorted(changed))}. To change a model, start from pymc_model(estimator, X, y), and let "
                "pm.sample choose its own steps."
            )

    def reset_tuning(self) -> None:
        """``pm.sample`` calls this before each chain."""
        self.tune = True
        self._state = None

    def step(self, point: dict[str, Array]) -> tuple[dict[str, Array], list[dict[str, Any]]]:
        regression = self._guide.regression
        state = self._state or self._kernel.init(starting_point(self._guide, 0, self.rng))
        self._state, trace = self._kernel.advance(state, 1, self.tune, self.rng)
        draw = self._kernel.complete(trace, self.rng)
        values = plain.free_values(self._statement, {**draw.scales, **variables_of(regression, draw)})
        moved = {name: np.asarray(values[name][0]) for name in point}  # PyMC reads a point by position, not by name.
        return moved, [{"lp": density.log_joint(regression, draw)[0], "diverging": False}]
