"""twin_of and check_draws on other people's models."""

import json
import time
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from unittest import mock

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfCauchy, Laplace, NoTwinError
from bayestwin.models import TableRegressor, check_draws, compat, pymc_model, twin_of
from bayestwin.models.any_model import target as targets
from bayestwin.models.any_model.twin import target_of
from bayestwin.models.samplers.nuts import quietly
from bayestwin.models.testing import PROBLEMS

from . import examples, other_samplers
from .examples import EXAMPLES
from .ground_truth import POSTERIORDB
from .group_faults import simulated
from .parallel import each
from .problems import correlated, diabetes
from .tables import Measured, figure, machine

FAULTS = {
    "One parameter 0.1 sd off": other_samplers.shifted,
    "All spreads 10% off": other_samplers.stretched,
    "Mean-field": other_samplers.mean_field,
}
RUNS, FAULTY_RUNS = 15, 5


def _tally(verdicts):
    counts = Counter(verdicts)
    return f"{counts['pass']} / {counts['inconclusive']} / {counts['fail']}"


def _pymc(model):
    return model if isinstance(model, pm.Model) else target_of(model).model


def _sampler(model, **settings):
    """From a seed to nutpie's draws, compiled once."""
    with quietly():
        compiled = nutpie.compile_pymc_model(model)
    settings = {"chains": 4, "cores": 1, "progress_bar": False, "save_warmup": False} | settings
    return lambda seed, **more: compat.to_tree(nutpie.sample(compiled, seed=seed + 1, **settings | more))


@contextmanager
def _stopwatch():
    """It yields a list, which ends up with all the seconds, and those of them that went on building functions."""
    seconds, build = [0.0, 0.0], targets.batched

    def timed(*arguments, **options):
        began = time.perf_counter()
        function = build(*arguments, **options)
        seconds[1] += time.perf_counter() - began
        return function

    with mock.patch.object(targets, "batched", timed):
        start = time.perf_counter()
        yield seconds
        seconds[0] = time.perf_counter() - start


def _timed_check(name, model, draws):
    with _stopwatch() as seconds:
        report = check_draws(draws, model)
    has_twin = not report.reference.startswith("none")
    return {
        "Model": name,
        "Parameters": f"{len(target_of(model).start):,}",
        "Twin, to": f"{report.reference.split()[3]} sd" if has_twin else "none",
        "Divergences": str(report.diagnostics.divergences),
        "Verdict": report.verdict,
        "Compiling, s": figure(seconds[1]),
        "The rest, s": figure(seconds[0] - seconds[1]),
    }


def _default_draws(name):
    model = EXAMPLES[name]()
    options = {"chains": 4, "cores": 1, "random_seed": 1, "progressbar": False, "compute_convergence_checks": False}
    with quietly():
        if isinstance(model, pm.Model):
            return pm.sample(model=model, nuts_sampler="nutpie", **options)
        return model.fit(inference_method="nutpie", **options)


def verdicts():
    """The draws come first, so that nothing else runs beside the timings."""
    found = dict(zip(EXAMPLES, each(_default_draws, ((name,) for name in EXAMPLES)), strict=True))
    rows = [_timed_check(name, EXAMPLES[name](), draws) for name, draws in found.items()]
    with pm.Model() as large:
        examples.radon(np.random.default_rng(0), counties=5000, rows=20_000)
    rows.append(_timed_check("radon, 20,000 rows", large, _sampler(large, cores=2)(0)))
    return Measured(rows, machine("pymc", "bambi"))


def _named(target, points):
    quantities = target.quantities(target.needed, np.concatenate(points))
    shape = points.shape[:2]
    return {name: x.reshape(*shape, *x.shape[1:]) for name, x in zip(target.needed, quantities, strict=True)}


def _with_one_more_prior(name, draws):
    """A normal prior on its last number, ten times as wide as that number's posterior."""
    model = _pymc(EXAMPLES[name]())
    last = model.free_RVs[-1]
    values = draws["posterior"][last.name].values.reshape(4000, -1)[:, -1]
    with model:
        pm.Potential("further", -(((last.ravel()[-1] - values.mean()) / (10 * values.std())) ** 2) / 2)
    return model


def _study(name):
    """Verdicts on right draws, and on wrong ones, which come without their log density."""
    model = _pymc(EXAMPLES[name]())
    target, reference = target_of(model), model
    with suppress(NoTwinError):
        reference = twin_of(model)
    sample = _sampler(model, target_accept=0.9)
    found = {column: [] for column in ["right", *FAULTS]}
    for seed in range(RUNS):
        draws = sample(seed)
        arrays = {name: np.concatenate(draws["posterior"][name].values) for name in target.needed}
        points = target.points(arrays).reshape(4, 1000, -1)
        if name == "centred_schools":  # NUTS is wrong there.
            points = PROBLEMS["eight_schools"].exact_draws(random_state=seed)
            draws = _named(target, points)
        found["right"].append(check_draws(draws, reference).verdict)
        for fault, plant in FAULTS.items() if seed < FAULTY_RUNS else []:
            wrong = plant(points, np.random.default_rng([seed, len(name)]))
            found[fault].append(check_draws(_named(target, wrong), reference).verdict)
    draws = sample(0)
    other = check_draws(draws, _with_one_more_prior(name, draws))
    return found | {"Another model": ["fail" if "of another model" in " ".join(other.reasons) else other.verdict]}


def rates():
    studies = dict(zip(EXAMPLES, each(_study, ((name,) for name in EXAMPLES)), strict=True))
    studies["All"] = {key: sum((study[key] for study in studies.values()), []) for key in studies["linear"]}  # noqa: RUF017
    rows = [
        {"Model": name, "Right draws: pass / inconclusive / fail": _tally(study.pop("right"))}
        | {fault: f"{found.count('fail')} of {len(found)}" for fault, found in study.items()}
        for name, study in studies.items()
    ]
    return Measured(rows)


def funnel():
    model = EXAMPLES["centred_schools"]()
    twin, sample = twin_of(model), _sampler(model, cores=2)
    rows = []
    for draws, acceptance, runs in [(1000, 0.8, 40), (1000, 0.99, 20), (10_000, 0.8, 20), (10_000, 0.95, 10)]:
        posteriors = (sample(seed, draws=draws, target_accept=acceptance)["posterior"] for seed in range(runs))
        found = [check_draws(dict(posterior.data_vars), twin).verdict for posterior in posteriors]
        settings = {"Draws": f"4 × {draws:,}", "target_accept": str(acceptance)}
        rows.append(settings | {"Pass / inconclusive / fail": _tally(found)})
    return Measured(rows)


def _hidden(name, seed):
    problem = PROBLEMS[name]
    chain = other_samplers.ensemble(problem, seed)
    points, weights = other_samplers.importance_sample(problem, seed, 1.5)
    cases = {
        "emcee, flattened": (chain.reshape(1, -1, problem.size), None),
        "emcee, a chain to a walker": (chain.swapaxes(0, 1), None),
        "emcee, 300 steps, flattened": (chain[:300].reshape(1, -1, problem.size), None),
        "Importance draws, with `weights`": (points[None], weights),
        **{
            f"Resampled, from a t {w} times as wide": (other_samplers.resampled(problem, seed, w), None) for w in (1, 2)
        },
    }
    return {case: check_draws(problem.variables(x), problem.twin, weights=w).verdict for case, (x, w) in cases.items()}


def hidden():
    names = ["conjugate", "collinear_lasso", "separated_logistic", "eight_schools_noncentred"]
    found = {name: each(_hidden, ((name, seed) for seed in range(20))) for name in names}
    rows = [
        {"Draws": case} | {name: _tally(run[case] for run in runs) for name, runs in found.items()}
        for case in found[names[0]][0]
    ]
    return Measured(rows)


def own_models():
    """Each with its rows."""
    X, y = diabetes()
    few = correlated(30, 4)
    return {
        "Ridge, diabetes": (AnalyticRegressor("gaussian"), X, y),
        "Flat, diabetes": (AnalyticRegressor("flat"), X, y),
        "Ridge, 40 × 100": (AnalyticRegressor("gaussian"), *correlated(40, 100)),
        "Known scales, 30 × 4": (AnalyticRegressor(Gaussian(scale=1.0), noise=1.0), *few),
        "A prior on the intercept": (AnalyticRegressor(noise=HalfCauchy(1), intercept_prior=Gaussian(3, 0.2)), *few),
        "Lasso, 30 × 4": (AnalyticRegressor(Laplace()), *few),
        "Lasso, diabetes": (AnalyticRegressor("laplace"), X, y),
        "Student-t, 30 × 4": (AnalyticRegressor(likelihood="student"), *few),
        **{
            f"`{f}`": (TableRegressor(AnalyticRegressor(), f), simulated(0))
            for f in ("y ~ x + (1 | g)", "y ~ x + (x | g)")
        },
    }


def against_our_own(estimator, *rows):
    """The worst errors of means and sds and of quantiles, in sds, and both twins' accuracies."""
    ours = estimator.fit(*rows).summary()
    twin = twin_of(pymc_model(estimator, *rows))
    theirs = twin.summary().rename(
        lambda label: label.removeprefix("weights[").removesuffix("]") if label.startswith("weights[") else label
    )
    errors = (theirs.loc[ours.index] - ours).abs().div(ours["sd"], axis=0)
    accuracy = getattr(estimator, "estimator_", estimator).accuracy_
    return errors[["mean", "sd"]].max().max(), errors[["lower", "median", "upper"]].max().max(), twin.accuracy, accuracy


def posteriordb_model(reference, name):
    """With Stan's own priors, and Stan's summary under the model's labels."""
    entry = json.loads((reference / "posteriordb" / "reference.json").read_text(encoding="utf-8"))[name]
    X = pd.read_csv(reference / "posteriordb" / f"{name}.csv")
    y = X.pop("y")

    def declared(name, **options):
        family, _, numbers = entry["priors"][name].rstrip(")").partition("(")
        numbers = [float(number) for number in numbers.split(",") if number]
        if name == "sigma":
            half = {"flat": pm.HalfFlat, "cauchy": pm.HalfCauchy, "normal": pm.HalfNormal, "student_t": pm.HalfStudentT}
            return half[family](name, *numbers[:-2], *numbers[-1:])
        if family == "student_t":
            return pm.StudentT(name, numbers[0], mu=numbers[1], sigma=numbers[2])
        return {"flat": pm.Flat, "normal": pm.Normal}[family](name, *numbers, **options)

    with pm.Model(coords={"column": list(X)}) as model:
        line = pm.math.dot(X.to_numpy(dtype=float), declared("weights", dims="column"))
        pm.Normal("y", line + (declared("intercept") if entry["intercept"] else 0), declared("sigma"), observed=y)
    return model, pd.DataFrame(entry["parameters"]).T.rename({column: f"weights[{column}]" for column in X})


def against_stan(reference, name):
    """The worst error of a mean or sd: in sds, and in Stan's Monte Carlo errors."""
    model, stan = posteriordb_model(reference, name)
    twin = twin_of(model)
    errors = (twin.summary().loc[stan.index, ["mean", "sd"]] - stan[["mean", "sd"]]).abs().to_numpy()
    in_sds = errors / stan[["sd"]].to_numpy()
    return in_sds.max(), (errors / stan[["mcse_mean", "mcse_sd"]].to_numpy()).max(), twin.accuracy


def accuracy():
    rows = []
    for name, case in own_models().items():
        of_moments, of_quantiles, stated, ours = against_our_own(*case)
        rows.append(
            {
                "Model": name.replace("|", "\\|"),
                "Means and sds differ by": f"{of_moments:.1g}",
                "Stated: `twin_of`, ours": f"{stated.error:.1g}, {ours.error:.1g}",
                "Quantiles differ by": f"{of_quantiles:.1g}",
                "Stated for them": f"{stated.quantile_error:.1g}, {ours.quantile_error:.1g}",
            }
        )
    return Measured(rows)


def posteriordb(reference):
    rows = []
    for name in POSTERIORDB:
        in_sds, in_errors, stated = against_stan(reference, name)
        found = {"Worst difference, in sds": f"{in_sds:.3f}", "In Stan's Monte Carlo errors": f"{in_errors:.1f}"}
        rows.append({"Posterior": name} | found | {"Stated": f"{stated.error:.1g}"})
    return Measured(rows)


@cache
def _truth(name):
    return twin_of(EXAMPLES[name]()).summary()


def _rate(name, draw):
    """Medians of five runs."""
    found = []
    for seed in range(5):
        with _stopwatch() as seconds:
            posterior = draw(seed)["posterior"]
        target = target_of(EXAMPLES[name]())
        series = np.concatenate([posterior[own].values.reshape(4, 1000, -1) for own in target.labels], axis=-1)
        truth = _truth(name)
        errors = np.array([series.mean(axis=(0, 1)) - truth["mean"], series.std(axis=(0, 1)) - truth["sd"]])
        ess = array_stats.ess(np.moveaxis(series, -1, 0), method="bulk").min()
        found.append([ess / (seconds[0] - seconds[1]), ess, np.abs(errors / truth["sd"].to_numpy()).max()])
    per_second, ess, error = np.median(found, axis=0)
    return {
        "Effective draws a second": figure(per_second),
        "Least ESS": figure(ess),
        "Worst error, sds": f"{error:.2f}",
    }


def speed():
    rows = []
    for name in ("centred_schools", "radon"):
        model = EXAMPLES[name]()
        ways = {"`twin_of(model).sample`": lambda seed, model=model: twin_of(model).sample(random_state=seed)}
        ways["nutpie"] = _sampler(model, cores=2)
        rows += [{"Model": name, "Draws from": way} | _rate(name, draw) for way, draw in ways.items()]
    return Measured(rows, machine("pymc", "nutpie"))


TABLES = {
    "verdicts-pymc5" if compat.PYMC_5 else "verdicts": verdicts,
    "rates": rates,
    "funnel": funnel,
    "hidden": hidden,
    "twin-accuracy": accuracy,
    "twin-posteriordb": posteriordb,
    "twin-speed": speed,
}
NEED_REFERENCE = {"twin-posteriordb"}
