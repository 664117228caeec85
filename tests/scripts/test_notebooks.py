"""What a notebook shows, which is an object's ``_repr_png_`` or else its ``repr``."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import TableRegressor, load, save
from support import homes

HOMES = homes()


@pytest.fixture(scope="module")
def model():
    return TableRegressor(formula="price ~ area + offset(age) + (1 | town)").fit(HOMES)


def table_in(shown):
    return pd.read_csv(io.StringIO(repr(shown)), sep=r"\s+", skiprows=1)


def test_a_posterior_and_a_marginal_show_the_summarys_numbers(model):
    summary = model.summary()[["mean", "sd", "lower", "median", "upper"]]
    assert list(table_in(model.posterior_).index) == ["intercept", "area"]
    assert_allclose(table_in(model.posterior_), summary[:2], rtol=1e-4)
    for name in ("area", "noise_sd"):
        assert_allclose(table_in(model.posterior_.marginal(name)), summary.loc[[name]], rtol=1e-4)


def test_a_predictive_shows_its_rows_with_their_offset_unless_they_are_many(model):
    shown = table_in(model.predictive(HOMES[:3]))
    assert_allclose(shown[["2.5%", "97.5%"]], model.predict_interval(HOMES[:3]), rtol=1e-4)
    assert len(repr(model.predictive(HOMES)).splitlines()) < 15
    plain = AnalyticRegressor().fit(HOMES[["area"]].to_numpy(), HOMES["price"])
    assert repr(plain.predictive(np.ones((10**5, 1)))) == "Distribution of 100,000 quantities"


def test_a_prior_shows_its_words_also_without_its_data(model, tmp_path):
    save(model, tmp_path / "model.nc")
    (tmp_path / "model.data.nc").unlink()
    assert repr(model.prior_) == repr(load(tmp_path / "model.nc").prior_) == str(model.prior_)
