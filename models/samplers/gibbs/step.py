"""The Gibbs sampler as a PyMC step method."""

from typing import Any, ClassVar

import numpy as np
from pymc.step_methods.compound import BlockedStep

from ....analytic.interface import Array, Seed, generator, listed
from .. import summarised
from .kernels import kernel_for


class GibbsStep(BlockedStep):  # type: ignore[misc]
    """Steps through a fitted estimator's ``model_``: ``pm.sample(model=m.model_, step=GibbsStep(estimator=m))``.

    ``MCMCRegressor`` runs the same transition itself, without ``pm.sample``'s cost per draw. The transition is derived
    for that one density, so a ``model_`` that has gained a variable or a potential, or other data, is refused.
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
        if not fitted.is_summarised:
            raise ValueError(
                "GibbsStep samples the summarised model. Fit with a sampler other than 'textbook', and with no group "
                "effects, smooths or sparse prior."
            )
        self._coordinates = fitted.coordinates
        self._kernel = kernel_for(self._coordinates)
        self._model = estimator.model_
        self._own_terms = _terms(summarised.build(self._coordinates))
        self._require_unchanged_model()
        self.rng = generator(random_state)
        self.reset_tuning()

    @property
    def vars(self) -> Any:
        """``pm.sample`` asks for these before it starts, so a change made after the step was built is seen too."""
        self._require_unchanged_model()
        return self._model.value_vars

    def _require_unchanged_model(self) -> None:
        changed = _terms(self._model) ^ self._own_terms
        for name, value in summarised.data(self._coordinates).items():
            if not np.array_equal(self._model[name].get_value(), value):
                changed.add(name)
        if changed:
            raise ValueError(
                f"GibbsStep can sample only the model that was fitted, and model_ now differs from it in "
                f"{listed(sorted(changed))}. To change a model, start from pymc_model(estimator, X, y), and let "
                "pm.sample choose its own steps."
            )

    def reset_tuning(self) -> None:
        self.tune = True
        self._tuned = None

    def step(self, point: dict[str, Array]) -> tuple[dict[str, Array], list[dict[str, Any]]]:
        state = self._kernel.init(self._coordinates.draws({name: np.array([value]) for name, value in point.items()}))
        if self._tuned is not None:
            state = state._replace(step=self._tuned)
        state, trace = self._kernel.advance(state, 1, self.tune, self.rng)
        self._tuned = state.step

        draw = self._kernel.complete(trace, self.rng)
        values = self._coordinates.points(draw)
        moved = {name: np.asarray(values[name][0]) for name in point}  # PyMC reads a point by position, not by name.
        return moved, [{"lp": self._coordinates.log_density(draw)[0], "diverging": False}]


def _terms(model: Any) -> set[str]:
    """The names of all that adds to a model's density."""
    return {term.name for term in (*model.basic_RVs, *model.potentials)}
