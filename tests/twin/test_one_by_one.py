"""The Laplace kernel that draws one weight at a time: where it is chosen, and that it has the same posterior."""

import pytest

from bayestwin.analytic import HalfNormal, Jeffreys, Laplace
from bayestwin.models import MCMCRegressor
from bayestwin.models.samplers.gibbs import one_by_one
from benchmarks.problems import PROBLEMS, bmi_powers
from support import regression

MODELS = {
    "default": ({"prior": "laplace"}, (60, 5)),
    "both scales fixed": ({"prior": Laplace(3.0, 10.0), "noise": 300.0}, (30, 4)),
    "known noise": ({"prior": "laplace", "noise": 300.0}, (30, 4)),
    "absolute fixed scale": ({"prior": Laplace(scale=10.0), "noise": Jeffreys()}, (30, 4)),
    "relative fixed scale": ({"prior": Laplace(scale=0.03, relative_to_noise=True)}, (30, 4)),
    "absolute learned scale": ({"prior": Laplace(scale=HalfNormal(300), relative_to_noise=False)}, (30, 4)),
    "unpenalized, no intercept": ({"prior": "laplace", "unpenalized": [1], "fit_intercept": False}, (30, 4)),
    "wide": ({"prior": "laplace", "noise": HalfNormal(300)}, (4, 6)),
}


@pytest.mark.parametrize("name", MODELS)
def test_its_draws_pass_the_check(name, monkeypatch):
    monkeypatch.setattr(one_by_one, "is_faster", lambda guide: True)
    monkeypatch.setattr(one_by_one, "mixing_of", lambda c, own=one_by_one.mixing_of: own(c)._replace(most_passes=20.0))
    options, shape = MODELS[name]
    X, y = regression(*shape)
    report = MCMCRegressor(**options, random_state=0).fit(X, y).check(X, y)
    assert report.verdict == "pass", report


def test_rounding_errors_do_not_grow_along_a_long_chain(monkeypatch):
    """With few weights the scale leaps about, and each leap magnifies any error in the running residual."""
    monkeypatch.setattr(one_by_one, "is_faster", lambda guide: True)
    options, shape = MODELS["unpenalized, no intercept"]
    X, y = regression(*shape)
    report = MCMCRegressor(**options, draws=20_000, random_state=0).fit(X, y).check(X, y)
    assert report.verdict == "pass", report


@pytest.fixture
def choices(monkeypatch):
    made = []

    def recorded(guide, is_faster=one_by_one.is_faster):
        made.append(is_faster(guide))
        return made[-1]

    monkeypatch.setattr(one_by_one, "is_faster", recorded)
    return made


def test_it_mixes_on_collinear_products_where_it_is_barely_chosen(choices):
    table = MCMCRegressor("laplace", random_state=0).fit(*PROBLEMS["products, 442 × 64"]()).diagnostics_.table
    assert set(choices) == {True}
    assert table["r_hat"].max() < 1.01
    assert table["ess_bulk"].min() > 1000


@pytest.mark.parametrize("data", [bmi_powers, lambda: regression(20, 80)], ids=["collinear", "wide"])
def test_it_is_not_chosen_where_it_would_crawl(data, choices):
    MCMCRegressor("laplace", draws=500, random_state=0).fit(*data())
    assert set(choices) == {False}
