"""Bugs planted in the code that both twins share. The twins then agree with each other, and both are wrong.

Each is patched in for one fit and its ``check(X, y)``, on the diabetes data in their own units. The benchmark and the
tests share them.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy.special import ndtri
from sklearn.datasets import load_diabetes

from bayestwin.analytic import Gaussian, HalfNormal, Laplace
from bayestwin.analytic.interface import PRIORS, Array, Model
from bayestwin.models import MCMCRegressor
from bayestwin.models.checks.report import CheckReport

from .faults import Family

_RESOLVE = "bayestwin.analytic.state:resolve"
_REGRESSOR = "bayestwin.analytic.regressor:BayesianRegressor"


class Bug(NamedTuple):
    target: str
    wrong: Callable[..., Any]
    """Stands in for the target. It gets the right function first, and then that function's arguments."""
    options: Callable[[Family], Mapping[str, Any]] = lambda family: {"prior": family()}
    """The arguments of a model in which the bug matters."""
    families: tuple[Family, ...] = (Gaussian, Laplace)
    weighted: bool = False


@cache
def _data() -> tuple[Array, Array]:
    X, y = load_diabetes(return_X_y=True, scaled=False)
    return X, y


def checked(bug: Bug, family: Family, seed: int) -> CheckReport:
    right = resolve_name(bug.target)
    X, y = _data()
    counts = np.resize([1.0, 2.0, 3.0], len(y)) if bug.weighted else None
    model = MCMCRegressor(**bug.options(family), cores=1, random_state=seed, progress=False)
    with mock.patch(bug.target.replace(":", "."), lambda *args, **named: bug.wrong(right, *args, **named)):
        return model.fit(X, y, counts).check(X, y, counts)


# Misreading the arguments


def _misread(**changes: Callable[[Any], Any]) -> Callable[..., Model]:
    def resolve(right: Callable[..., Model], arguments: Any, *rest: Any) -> Model:
        misread = {name: change(getattr(arguments, name)) for name, change in changes.items()}
        return right(replace(arguments, **misread), *rest)

    return resolve


def _sizes(change: Callable[[Array], Array]) -> Bug:
    return Bug("bayestwin.analytic.defaults:_sizes", lambda right, *args: change(right(*args)))


def _laplace_as_gaussian(right: Callable[..., Any], registry: Any, given: Any) -> Any:
    return right(registry, "gaussian" if registry is PRIORS and given == "laplace" else given)


def _narrower_default(right: Callable[..., Model], *args: Any) -> Model:
    model = right(*args)
    prior = model.hyperpriors["prior_scale"]
    return replace(model, scales={**model.scales, "prior_scale": replace(prior, **{"log_sd": 1.9})})


def _correlated(family: Family) -> Mapping[str, Any]:
    return {"prior": Gaussian(cov=np.full((10, 10), 2.0) + 2 * np.eye(10))}


# Misreporting the results


def _rows_without_offset(right: Callable[..., Array], regression: Any, X: Array, *intercept: Any) -> Array:
    if intercept:  # A contrast, and not a prediction.
        return right(regression, X, *intercept)
    return right(regression, X + regression.data.offset[:-1])


def _sd_of_the_line(right: Callable[..., Any], estimator: Any, X: Any, return_std: bool = False) -> Any:
    mean = right(estimator, X)
    return (mean, estimator.predictive(X, noise=False).std()) if return_std else mean


def _variance_as_sd(right: Callable[..., Any], estimator: Any, X: Any, prob: float = 0.95, noise: bool = True) -> Array:
    predictive = estimator.predictive(X, noise)
    return np.asarray(predictive.mean()[:, None] + np.outer(predictive.var(), ndtri([(1 - prob) / 2, (1 + prob) / 2])))


def _one_sided(right: Callable[[float], Array], prob: float) -> Array:
    return right(2 * prob - 1)


def _reversed_sign(right: Callable[..., Any], *args: Any) -> Any:
    table = right(*args)
    return table.assign(prob_positive=1 - table["prob_positive"])


def _twin_too_sure(right: Callable[..., Any], estimator: Any, *args: Any) -> Any:
    table = right(estimator, *args)
    return table if isinstance(estimator, MCMCRegressor) else table.assign(sd=0.9 * table["sd"])


BUGS = {
    "columns multiplied by their sd": _sizes(np.reciprocal),
    "columns divided by their variance": _sizes(np.square),
    "the columns' sds with n − 1 for n": _sizes(lambda sd: sd * np.sqrt(442 / 441))._replace(
        options=lambda family: {"prior": family(scale=10.0), "standardize": True}
    ),
    "a known noise squared": Bug(
        _RESOLVE, _misread(noise=lambda sd: sd**2), lambda family: {"prior": family(), "noise": 54.0}
    ),
    "the noise prior's scale squared": Bug(
        _RESOLVE,
        _misread(noise=lambda prior: HalfNormal(prior.scale**2)),
        lambda family: {"prior": family(), "noise": HalfNormal(100.0)},
    ),
    "the prior mean's sign flipped": Bug(
        _RESOLVE, _misread(prior=lambda prior: replace(prior, mean=-prior.mean)), lambda family: {"prior": family(1.0)}
    ),
    "`relative_to_noise` inverted": Bug(
        _RESOLVE,
        _misread(prior=lambda prior: replace(prior, relative_to_noise=not prior.relative_to_noise)),
        lambda family: {"prior": family(scale=0.2, relative_to_noise=True)},
    ),
    '"laplace" resolved to Gaussian': Bug(
        "bayestwin.analytic.registry:Registry.instance",
        _laplace_as_gaussian,
        lambda _: {"prior": "laplace"},
        (Laplace,),
    ),
    "`unpenalized` ignored": Bug(
        _RESOLVE, _misread(unpenalized=lambda _: ()), lambda family: {"prior": family(), "unpenalized": [2]}
    ),
    "a covariance's correlations ignored": Bug(
        _RESOLVE, _misread(prior=lambda prior: Gaussian(cov=np.diag(np.diag(prior.cov)))), _correlated, (Gaussian,)
    ),
    "the default hyperprior 5% too narrow": Bug(_RESOLVE, _narrower_default),
    "sample weights squared": Bug(
        "bayestwin.analytic.data.partitions:summarise_rows",
        lambda right, rows, *rest: right(rows._replace(counts=rows.counts**2), *rest),
        weighted=True,
    ),
    "prediction rows missing their offset": Bug("bayestwin.analytic.regression:Regression.rows", _rows_without_offset),
    "`return_std` without the noise": Bug(f"{_REGRESSOR}.predict", _sd_of_the_line),
    "an interval that takes the variance as the sd": Bug(f"{_REGRESSOR}.predict_interval", _variance_as_sd),
    "90% limits for 95% in `predict_interval`": Bug("bayestwin.analytic.regressor:interval_levels", _one_sided),
    "90% limits for 95% in `summary`": Bug(
        "bayestwin.analytic.posterior.distributions.frozen:interval_levels", _one_sided
    ),
    "`noise=False` ignored": Bug(
        f"{_REGRESSOR}.predict_interval", lambda right, estimator, X, prob=0.95, noise=True: right(estimator, X, prob)
    ),
    "`prob_positive` reversed": Bug("bayestwin.analytic.state:describe", _reversed_sign),
    "sds 10% too small in the twin's `summary` alone": Bug(f"{_REGRESSOR}.summary", _twin_too_sure),
}


def _one_more_degree(right: Callable[..., Any], *args: Any) -> Any:
    spectrum = right(*args)
    return replace(spectrum, dof=spectrum.dof + 1)


UNSEEN = {"n for n − 1 degrees of freedom": Bug("bayestwin.analytic.regression:diagonalise", _one_more_degree)}
"""It moves the noise sd by 0.03 posterior sd, which is below any check's power at these draws."""
