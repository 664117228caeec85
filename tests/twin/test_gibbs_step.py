"""The Gibbs sampler as a step method for ``pm.sample``."""

import numpy as np
import pymc as pm
import pytest

from bayestwin.analytic import Gaussian, HalfNormal, Laplace, LogNormal
from bayestwin.models import GibbsStep, MCMCRegressor, check_draws
from support import regression

QUIET = {"random_seed": 0, "progressbar": False, "compute_convergence_checks": False}


def fitted(family=Gaussian):
    return MCMCRegressor(family(scale=LogNormal(1, 1)), noise=HalfNormal(500), random_state=0).fit(*regression())


@pytest.mark.parametrize(
    ("family", "options"),
    [(Gaussian, {"cores": 1}), (Laplace, {"cores": 1}), (Laplace, {"cores": 2, "mp_ctx": "spawn"})],
)
def test_its_draws_pass_the_check(family, options):
    model = fitted(family)
    step = GibbsStep(estimator=model)
    result = pm.sample(700, tune=100, chains=2, model=model.model_, step=step, **options, **QUIET)
    report = check_draws(result, model.twin_)
    assert report.verdict == "pass", report


def test_it_keeps_the_order_of_the_point_and_records_the_models_density():
    model = fitted(Laplace)
    step = GibbsStep(estimator=model, random_state=0)
    log_density = model.model_.compile_logp(jacobian=False, mode="FAST_COMPILE")
    point = model.model_.initial_point()
    gaps = []
    for _ in range(5):
        moved, (recorded,) = step.step(point)
        assert list(moved) == list(point)
        gaps.append(recorded["lp"] - log_density(moved))
        point = moved
    assert np.ptp(gaps) < 1e-9


CHANGES = {
    "penalty": lambda model: pm.Potential("penalty", -(model["weights"][0] ** 2)),
    "extra": lambda model: pm.Normal("extra"),
    "measured": lambda model: pm.Normal("measured", model["weights"][0], observed=1.0),
    "X": lambda model: pm.set_data({"X": 2 * model["X"].get_value()}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_model_is_refused_whenever_the_step_was_made(name):
    model = fitted()
    earlier = GibbsStep(estimator=model)
    with model.model_ as changed:
        CHANGES[name](changed)
    with pytest.raises(ValueError, match=f"differs from it in '{name}'"):
        GibbsStep(estimator=model)
    with pytest.raises(ValueError, match=f"differs from it in '{name}'"):
        pm.sample(10, tune=0, model=changed, step=earlier, cores=1, **QUIET)


def test_a_changed_copy_is_refused():
    model = fitted()
    with model.model_.copy() as changed:
        CHANGES["penalty"](changed)
    with pytest.raises(ValueError, match="not a value variable in the model"):
        pm.sample(10, tune=0, model=changed, step=GibbsStep(estimator=model), cores=1, **QUIET)


def test_a_deterministic_may_be_added():
    model = fitted()
    with model.model_ as extended:
        pm.Deterministic("total", extended["weights"].sum())
        posterior = pm.sample(10, tune=0, chains=1, step=GibbsStep(estimator=model), **QUIET).posterior
    assert np.allclose(posterior["total"], posterior["weights"].sum("feature"))
