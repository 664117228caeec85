"""The sampled twin, its check, and storage. Each name is imported when first used, since PyMC loads slowly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import testing
    from .any_model.twin import twin_of
    from .calibration import calibrate
    from .checks.external import check_draws
    from .estimator import MCMCRegressor
    from .export import pymc_model
    from .families import pymc_prior
    from .samplers.gibbs.step import GibbsStep
    from .storage import load, save
    from .tabular.estimator import TableRegressor

__all__ = [
    "GibbsStep",
    "MCMCRegressor",
    "TableRegressor",
    "calibrate",
    "check_draws",
    "load",
    "pymc_likelihood",
    "pymc_model",
    "pymc_prior",
    "save",
    "testing",
    "twin_of",
]

_HOMES = {
    "GibbsStep": ".samplers.gibbs.step",
    "MCMCRegressor": ".estimator",
    "TableRegressor": ".tabular.estimator",
    "calibrate": ".calibration",
    "check_draws": ".checks.external",
    "load": ".storage",
    "pymc_likelihood": ".families",
    "pymc_model": ".export",
    "pymc_prior": ".families",
    "save": ".storage",
    "twin_of": ".any_model.twin",
}


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module(".testing", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
