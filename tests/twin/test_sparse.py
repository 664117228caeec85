"""Sampling and checking under the horseshoe and the spike-and-slab prior."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_array_equal

from bayestwin.analytic import AnalyticRegressor, HalfNormal, Horseshoe, SpikeAndSlab
from bayestwin.models import MCMCRegressor, TableRegressor, calibrate, check_draws, load, pymc_model, save
from benchmarks import group_faults, sparse_faults
from benchmarks.problems import correlated
from support import fitted_json, homes, published, regression, run

PRIORS = ["horseshoe", "spike-and-slab"]
OPTIONS = {"chains": 4, "cores": 1, "random_seed": 0, "progressbar": False}


@pytest.mark.parametrize(
    ("prior", "options"),
    [(Horseshoe(slab=1.0), {"nuts_sampler": "nutpie", "target_accept": 0.995}), (SpikeAndSlab(0.3, inclusion=0.4), {})],
)
def test_the_plain_model_under_pm_sample_matches_the_twin(prior, options):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 3))
    y = 0.4 * X[:, 0] + rng.standard_normal(30)
    twin = AnalyticRegressor(prior, noise=1.0).fit(X, y)
    with pymc_model(twin, X, y):
        draws = pm.sample(1500, tune=500, compute_convergence_checks=False, **OPTIONS, **options)
    report = check_draws(draws, twin)
    assert report.verdict == "pass", report


@pytest.mark.parametrize("prior", [Horseshoe(HalfNormal(30.0), slab=0.5, relative_to_noise=False), SpikeAndSlab()])
def test_a_saved_model_is_whole_and_its_update_passes_beside_the_twin(prior, tmp_path):
    X, y = regression()
    precision = np.random.default_rng(0).uniform(1.0, 9.0, len(y))
    model = MCMCRegressor(prior, weight_kind="precision", unpenalized=[1], random_state=0)
    save(model.fit(X[:25], y[:25], precision[:25]), tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert_array_equal(loaded.summary(), model.summary())
    report = loaded.partial_fit(X[25:], y[25:], precision[25:]).check(X, y, precision)
    assert report.verdict == "pass", report
    assert not report.skipped


WIDE = correlated(40, 70)


@pytest.mark.parametrize("prior", PRIORS)
def test_wide_data_pass_without_a_twin(prior):
    report = MCMCRegressor(prior, random_state=0).fit(*WIDE).check(*WIDE)
    assert report.verdict == "pass", report


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("name", sparse_faults.BUGS)
def test_planted_bugs_fail_without_a_twin(name, prior):
    assert sparse_faults.checked(name, prior, WIDE, 0).verdict == "fail"


def test_rival_columns_swap_even_where_the_noise_is_tiny():
    X, y = correlated(60, 8)
    model = MCMCRegressor("spike-and-slab", random_state=0).fit(X, X[:, 1] + 1e-7 * y)
    assert not model.diagnostics_.warnings


def test_an_exact_fit_raises_no_false_alarm():
    X, _ = regression(30, 3)
    assert MCMCRegressor("spike-and-slab", random_state=0).fit(X, X[:, 0]).check(X, X[:, 0]).verdict != "fail"


def test_calibration_passes_though_ranks_tie_on_the_spike():
    model = MCMCRegressor("spike-and-slab", noise=HalfNormal(100.0), draws=100, tune=50, chains=1)
    assert calibrate(model, regression(15, 3)[0], simulations=100, random_state=0).verdict == "pass"


def test_a_sparse_prior_passes_beside_group_effects():
    table = group_faults.simulated(0)
    report = group_faults.sampled("y ~ x + t + w + (1 | g)", 0, "spike-and-slab", draws=500).fit(table).check(table)
    assert report.verdict == "pass", report


def test_the_commands_give_inclusion_probabilities_and_subsets(tmp_path):
    homes().assign(luck=np.random.default_rng(1).normal(size=60)).to_csv(path := tmp_path / "homes.csv", index=False)
    flags = [path, "--formula", "log(price) ~ .", "--prior", "spike-and-slab"]
    content = fitted_json(*flags)
    assert content["subsets"][0]["included"] == ["area", "age", "town[Birch]"]
    assert content["summary"]["luck"]["prob_included"] < 0.2
    assert "P(included)" in run("fit", *flags, "--method", "analytic", "--out", tmp_path / "out").stdout
    assert "most probable subsets" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_zeros_of_the_map_survive_a_formulas_products():
    table = published("MASS/Boston")
    model = TableRegressor(MCMCRegressor("horseshoe", random_state=0), "medv ~ lstat*age + rm*indus").fit(table)
    assert (report := model.check(table)), report


def test_huge_counts_leave_the_noise_its_sd():
    X, y = regression()
    counts = np.full(len(y), 1e7)
    model = MCMCRegressor("spike-and-slab", random_state=0).fit(X, y, counts)
    noise = model.twin_.summary().loc["noise_sd"]
    assert noise["sd"] == pytest.approx(noise["mean"] / np.sqrt(2 * counts.sum()), rel=1e-3)
    assert (report := model.check(X, y, counts)), report
