"""A prior that is defined here, outside the package: a Student-t on the weights."""

import json
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, Laplace, WeightPrior
from bayestwin.analytic.interface import PRIORS
from bayestwin.models import MCMCRegressor, families, load, plots, pymc_prior, save
from support import normalised, regression, run

X, Y = regression(12, 2)


@pytest.fixture(scope="module")
def heavy_tailed():
    @dataclass(frozen=True)
    class HeavyTailed(WeightPrior):
        _: KW_ONLY
        df: float = 4.0

        name = "heavy-tailed"
        standard_sd = 1.4

        def log_density(self, x):
            return stats.t(self.df).logpdf(x)

        def score(self, x):
            return -(self.df + 1) * x / (self.df + x**2)

        def local_variances(self, shape, rng):
            return self.df / rng.chisquare(self.df, shape)

    @pymc_prior("heavy-tailed")
    def heavy_tailed(prior, name, mean, scale, **options):
        return pm.StudentT(name, nu=prior.df, mu=mean, sigma=scale, **options)

    yield HeavyTailed
    del PRIORS.kinds["heavy-tailed"]


@pytest.fixture(scope="module")
def model(heavy_tailed):
    return MCMCRegressor(heavy_tailed(scale=6.0, df=3.0), noise=300.0, draws=2000, random_state=0).fit(X, Y)


def test_its_draws_and_its_mode_are_those_of_brute_force(model):
    grid = np.stack(np.meshgrid(*[np.linspace(-90, 90, 601)] * 2), axis=-1).reshape(-1, 2)
    residuals = (Y - Y.mean()) - grid @ (X - X.mean(axis=0)).T
    mass = normalised(stats.t(3, scale=6).logpdf(grid).sum(axis=1) - (residuals**2).sum(axis=1) / (2 * 300**2))
    weights = model.idata_["posterior"]["weights"].values
    for power in (1, 2):
        error = (weights**power).mean(axis=(0, 1)) - mass @ grid**power
        assert (np.abs(error) < 4 * array_stats.mcse(weights**power, chain_axis=0, draw_axis=1)).all()
    assert np.abs(model.map_coef_ - grid[mass.argmax()]).max() <= 0.3


def test_the_commands_know_it_by_name(heavy_tailed, tmp_path):
    data = tmp_path / "data.csv"
    pd.DataFrame(X, columns=["a", "b"]).assign(y=Y).to_csv(data, index=False)
    flags = [data, "--target", "y", "--prior-scale", 6, "--noise", 300, "--degree", 1, "--seed", 0]
    assert "'heavy-tailed'" in run("fit", *flags, "--prior", "unknown", status=2).stderr
    ranked = json.loads(run("compare", *flags, "--prior", "heavy-tailed", "--prior", "flat", "--json").stdout)
    assert {model["prior"] for model in ranked["models"]} == {"heavy-tailed", "flat"}


def test_it_is_checked_without_a_twin(model):
    report = model.check(X, Y)
    assert report.verdict == "pass", report
    assert "no analytic twin" in report.reference
    assert model.idata_["posterior"].attrs["sampler"] == "nuts"
    assert len(plots.plot_marginals(model).axes) == 3


def test_its_two_sides_are_held_to_each_other(model, heavy_tailed, monkeypatch):
    monkeypatch.setattr(heavy_tailed, "log_density", lambda self, x: stats.t(self.df + 0.1).logpdf(x))
    assert model.check(X, Y).verdict == "fail"


def test_it_is_saved_and_loaded(model, tmp_path, monkeypatch):
    save(model, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert loaded.prior == model.prior
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    assert loaded.check(X, Y).verdict == "pass"
    monkeypatch.delitem(PRIORS.kinds, "heavy-tailed")
    with pytest.raises(ValueError, match="'heavy-tailed', which bayestwin does not define"):
        load(tmp_path / "model.nc")


@pytest.mark.usefixtures("heavy_tailed")
def test_what_it_lacks_is_refused_and_not_taken_from_another_family(monkeypatch):
    with pytest.raises(ValueError, match="no analytic twin"):
        AnalyticRegressor("heavy-tailed").fit(X, Y)
    with pytest.raises(ValueError, match="Gibbs"):
        MCMCRegressor("heavy-tailed", sampler="gibbs").fit(X, Y)
    monkeypatch.setattr(families, "_FORMS", {})
    with pytest.raises(ValueError, match="no PyMC form"):
        MCMCRegressor("heavy-tailed").fit(X, Y)


@pytest.mark.parametrize("kind", [AnalyticRegressor, MCMCRegressor])
def test_a_subclass_is_not_taken_for_its_parent(kind):
    class Mine(Laplace):
        pass

    with pytest.raises(ValueError, match="Mine is not a registered prior"):
        kind(Mine()).fit(X, Y)
