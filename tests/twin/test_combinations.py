"""Every prior, with either noise, with and without groups, through public names alone."""

import numpy as np
import pandas as pd
import pytest

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import MCMCRegressor, TableRegressor, load, save

RNG = np.random.default_rng(16)
TABLE = pd.DataFrame(RNG.standard_normal((60, 3)) + 0.6 * RNG.standard_normal((60, 1)), columns=["a", "b", "c"])
TABLE["g"] = np.arange(60) % 6
TABLE["y"] = 5 + 2 * TABLE["a"] - 0.4 * TABLE["b"] + RNG.normal(0, 1, 6)[TABLE["g"]] + RNG.standard_t(4, 60)

NAMES = ["a", "b", "noise_sd"]
PINNED = {
    ("gaussian", "normal", False): (1e-05, [2.106872, -0.57385, 1.817167], [0.192218, 0.208799, 0.175456]),
    ("laplace", "normal", False): (0.00616, [2.114245, -0.545405, 1.814338], [0.190174, 0.210143, 0.174865]),
    ("horseshoe", "normal", False): (0.00562, [2.109139, -0.462856, 1.827372], [0.188204, 0.230301, 0.177553]),
    ("spike-and-slab", "normal", False): (2.6e-05, [2.099595, -0.451713, 1.831705], [0.186271, 0.303909, 0.18321]),
    ("gaussian", "normal", True): (1e-05, [1.865998, -0.323639, 1.123135], [0.128947, 0.13779, 0.1141]),
    ("laplace", "normal", True): (0.065389, [1.87327, -0.300531, 1.12035], [0.128033, 0.137655, 0.112736]),
    ("horseshoe", "normal", True): (0.038868, [1.877689, -0.206955, 1.13032], [0.12689, 0.147703, 0.114205]),
    ("spike-and-slab", "normal", True): (0.039837, [1.865514, -0.090058, 1.14633], [0.125933, 0.15598, 0.115503]),
    ("gaussian", "student", False): (0.085439, [2.168995, -0.520952, 1.474703], [0.18152, 0.197883, 0.182859]),
    ("laplace", "student", False): (0.053096, [2.172462, -0.497504, 1.469051], [0.179277, 0.197662, 0.183546]),
    ("horseshoe", "student", False): (0.130128, [2.153003, -0.420334, 1.490373], [0.183147, 0.223881, 0.181365]),
    ("spike-and-slab", "student", False): (0.186172, [2.135576, -0.433332, 1.490526], [0.184722, 0.283281, 0.184665]),
    ("gaussian", "student", True): (0.051156, [1.910181, -0.287352, 0.930737], [0.126653, 0.123534, 0.117416]),
    ("laplace", "student", True): (0.067253, [1.912643, -0.272705, 0.927176], [0.125222, 0.122999, 0.117015]),
    ("horseshoe", "student", True): (0.125408, [1.909276, -0.194698, 0.936118], [0.125552, 0.132433, 0.118771]),
    ("spike-and-slab", "student", True): (0.198915, [1.891322, -0.100199, 0.950459], [0.124293, 0.15394, 0.119158]),
}
"""By prior, likelihood and groups: a bound on the error in sds, and the means and sds of ``NAMES``. They come from
separate solvers and samplers for each family, and from NUTS where a sparse prior has Student-t noise."""


def errors(model, means, sds):
    table = model.summary().loc[NAMES]
    return np.abs([table["mean"] - means, table["sd"] - sds]) / sds


@pytest.mark.parametrize(("prior", "likelihood", "groups"), PINNED)
def test_it_is_sampled_checked_and_saved_and_gives_the_pinned_answer(prior, likelihood, groups, tmp_path):
    bound, means, sds = PINNED[prior, likelihood, groups]
    formula = "y ~ a + b + c" + " + (1 | g)" * groups
    model = TableRegressor(MCMCRegressor(prior, likelihood=likelihood, random_state=0), formula).fit(TABLE)
    assert model.idata_["posterior"].attrs["sampler"] == "gibbs"
    assert "y" in [variable.name for variable in model.model_.observed_RVs]
    report = model.check(TABLE)
    assert report.verdict == "pass", report
    assert (
        errors(model, means, sds) < bound + 5 / np.sqrt(report.diagnostics.table["ess_bulk"][NAMES].to_numpy())
    ).all()

    save(model, tmp_path / "model.nc")
    np.testing.assert_allclose(
        load(tmp_path / "model.nc").predict_interval(TABLE[:3]), model.predict_interval(TABLE[:3]), rtol=1e-12
    )

    if "no analytic twin" not in report.reference:
        twin = TableRegressor(AnalyticRegressor(prior, likelihood=likelihood), formula).fit(TABLE)
        assert errors(twin, means, sds).max() < bound + twin.accuracy_.error


@pytest.mark.parametrize("prior", ["laplace", "spike-and-slab"])
def test_a_smooth_goes_with_them_too(prior):
    model = TableRegressor(MCMCRegressor(prior, likelihood="student", random_state=0), "y ~ a + b + s(c) + (1 | g)")
    report = model.fit(TABLE).check(TABLE)
    assert report.verdict == "pass", report
    assert model.idata_["posterior"].attrs["sampler"] == "gibbs"


@pytest.mark.parametrize("likelihood", ["normal", "student"])
def test_group_effects_need_no_coefficients_beside_them(likelihood, tmp_path):
    model = TableRegressor(MCMCRegressor(likelihood=likelihood, random_state=0), "y ~ 0 + (1 | g)").fit(TABLE)
    report = model.check(TABLE)
    assert report.verdict == "pass", report
    save(model, tmp_path / "model.nc")
    np.testing.assert_array_equal(load(tmp_path / "model.nc").predict(TABLE), model.predict(TABLE))


def test_with_known_scales_such_effects_are_the_shrunken_means():
    model = TableRegressor(AnalyticRegressor(noise=2.0), "y ~ 0 + (1 | g)", group_scale=3.0).fit(TABLE)
    variance = 1 / (10 / 2.0**2 + 1 / 3.0**2)
    effects = model.group_effects("g")
    np.testing.assert_allclose(effects["mean"], variance * TABLE.groupby("g")["y"].sum() / 2.0**2)
    np.testing.assert_allclose(effects["sd"], np.sqrt(variance))
