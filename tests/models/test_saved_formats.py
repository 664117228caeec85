"""Saved models keep their numbers, whatever a later release's defaults are."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, Gaussian, defaults
from bayestwin.models import MCMCRegressor, TableRegressor, load, save, statement
from support import ROOT, regression

FIXTURES = ROOT / "tests/fixtures"
RECORDED = {
    f"{folder}/{name}": numbers
    for folder in ("format_1", "format_2")
    for name, numbers in json.loads((FIXTURES / folder / "numbers.json").read_text()).items()
}
COLUMNS = ["mean", "sd", "lower", "upper"]


@pytest.fixture
def other_defaults(monkeypatch):
    """Calling it makes this a later release, in which every default has changed."""
    changed = replace(
        defaults.DEFAULTS,
        relative_when_learned=False,
        standardised_when_learned=False,
        signal_to_noise=0.1,
        scale_log_sd=0.3,
        noise_floor=0.5,
        weak_scale=0.1,
        rows_per_column=1.0,
    )

    def change():
        monkeypatch.setattr(defaults, "DEFAULTS", changed)
        monkeypatch.setattr(statement, "_DEFAULTS", changed)

    return change


def assert_table(model, expected):
    """To a millionth of each sd. Under a Laplace prior the twin states its own error, and so did the release."""
    expected = np.array(expected)
    tolerance = 1e-6 + 2 * model.accuracy_.quantile_error if hasattr(model, "accuracy_") else 1e-6
    sd = expected[:, [1]]
    by_evidence = 1e-3 * expected[:, [0]]  # Such a scale has no sd, and is only as exact as the search for it.
    assert (np.abs(model.summary()[COLUMNS] - expected) <= np.where(sd > 0, tolerance * sd, by_evidence)).all(axis=None)


def assert_within_monte_carlo_error(model, expected):
    """Five standard errors of the difference between two runs' means."""
    mean, sd = np.array(expected)[:, :2].T
    error = sd * np.sqrt(2 / model.diagnostics_.table["ess_bulk"])
    assert (np.abs(model.summary()["mean"] - mean) <= 5 * error).all()


def in_words(floor):
    return f"Jeffreys(), which is 1 / noise_sd, fading out below {float(floor[1]):.1g}"


def assert_as_recorded(model, recorded, rows, same_draws):
    assert list(model.summary().index) == recorded["names"]
    if "twin" in recorded:
        assert_table(model.twin_, recorded["twin"])
    if same_draws or not hasattr(model, "idata_"):
        assert_table(model, recorded["summary"])
        stated = 2 * model.accuracy_.error * np.max(recorded["predict"][1]) if hasattr(model, "accuracy_") else 0.0
        assert_allclose(model.predict(rows, return_std=True), recorded["predict"], rtol=1e-5, atol=stated)
    elif "twin" not in recorded:
        assert_within_monte_carlo_error(model, recorded["summary"])
    if "held fixed" not in recorded["prior"]:
        assert str(model.prior_) == re.sub(r"FlooredJeffreys\(floor=(.*)\)", in_words, recorded["prior"])


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
@pytest.mark.parametrize("name", RECORDED)
def test_an_earlier_format_gives_the_numbers_of_the_release_that_wrote_it(name, other_defaults, tmp_path):
    other_defaults()
    model = load(FIXTURES / f"{name}.nc")
    later = pd.read_csv((FIXTURES / name).with_name("later.csv"))
    update = (later,) if isinstance(model, TableRegressor) else (later[["year", "area"]], later["price"])
    assert_as_recorded(model, RECORDED[name]["saved"], update[0][:2], same_draws=True)

    save(model, tmp_path / "again.nc")
    model = load(tmp_path / "again.nc")
    assert_as_recorded(model, RECORDED[name]["saved"], update[0][:2], same_draws=True)
    assert_as_recorded(model.partial_fit(*update), RECORDED[name]["updated"], update[0][:2], same_draws=False)


@pytest.mark.parametrize("kind", [AnalyticRegressor, MCMCRegressor])
def test_a_saved_model_keeps_the_defaults_that_it_was_fitted_with(kind, other_defaults, tmp_path):
    X, y = regression()
    model = kind(**({"random_state": 0} if kind is MCMCRegressor else {})).fit(X[:20], y[:20])
    save(model, tmp_path / "model.nc")
    saved = model.summary()
    updated = model.partial_fit(X[20:], y[20:]).summary()

    other_defaults()
    assert not np.allclose(AnalyticRegressor().fit(X, y).coef_, model.coef_, rtol=0.01)
    loaded = load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.summary(), saved)
    pd.testing.assert_frame_equal(loaded.partial_fit(X[20:], y[20:]).summary(), updated)
    if kind is MCMCRegressor:
        assert loaded.check(X, y).verdict == "pass"


def test_a_saved_model_keeps_a_scale_that_the_evidence_set(monkeypatch, tmp_path):
    model = AnalyticRegressor(Gaussian(scale="evidence")).fit(*regression())
    save(model, tmp_path / "model.nc")
    monkeypatch.setattr("bayestwin.analytic.preparation.maximise_evidence", None)
    assert load(tmp_path / "model.nc").map_scales_ == model.map_scales_
