"""What the default prior of group effects must not depend on: one precise row, origins, and a category's coding."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, HalfNormal, StudentT
from bayestwin.models import MCMCRegressor, TableRegressor
from bayestwin.scripts.benchmarks.groups import pooled_coverage
from bayestwin.scripts.report import components

STUDIES = pd.DataFrame(
    {"study": list("ABCDEF"), "y": [0.32, -0.3, 0.1, -0.25, 0.45, -0.4], "se": [0.02, 0.3, 0.3, 0.3, 0.4, 0.5]}
)


def pooled(kind=AnalyticRegressor, group_scale=None, **options):
    model = TableRegressor(kind(noise=1.0, weight_kind="precision", **options), "y ~ (1 | study)")
    return model.set_params(group_scale=group_scale).fit(STUDIES, sample_weight=STUDIES["se"] ** -2)


def test_one_precise_study_does_not_take_over_the_pooled_estimate():
    default, usual = (pooled(group_scale=prior).summary().loc["intercept"] for prior in (None, HalfNormal(0.5)))
    assert abs(default["median"] - usual["median"]) < 0.2 * usual["sd"]


def test_the_pooled_interval_covers_beside_a_very_precise_study():
    """A prior that refers to the mean precision covers 54% here."""
    count = 100
    assert pooled_coverage([0.002, 0.3, 0.3, 0.3, 0.4, 0.5], 0.2, count) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / count)


def test_made_up_rows_give_the_plain_model_the_same_prior():
    assert pooled(MCMCRegressor, random_state=0).check().verdict == "pass"
    unweighted = TableRegressor(MCMCRegressor(random_state=0), "y ~ (1 | g)").fit(STUDIES.assign(g=list("aaabbc")))
    assert unweighted.check().table.query("part == 'density'")["passed"].all()


def variance_components(df):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.arange(40) % 8})
    table["y"] = rng.normal(0, 2, 8)[table["g"]] + 3 * rng.standard_t(2, 40)
    estimator = MCMCRegressor(noise=3.0, likelihood=StudentT(df), draws=200, tune=100, chains=2, random_state=0)
    model = TableRegressor(estimator, "y ~ (1 | g)", group_scale=2.0).fit(table)
    return model, components.of(SimpleNamespace(model=model, prob=0.95, target="y"))


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_shares_of_the_variance_count_the_tails_of_student_noise():
    _, found = variance_components(4)
    assert list(found.table["share of the variance"]) == ["18.2%", "81.8%"]  # 2² against 3² × 4 / (4 − 2).

    _, found = variance_components(2)
    assert list(found.table["sd"]) == ["2", "infinite"]
    assert "%" not in " ".join(found.findings)

    model, found = variance_components(None)
    df = model.summary().loc["noise_df"]
    assert df["lower"] < 2 < df["median"]
    assert found.table.loc["the noise", "sd"].endswith("to infinity)")
    share = float(found.table.loc["g", "share of the variance"].split("%")[0])
    assert_allclose(share, 400 / (4 + 9 * df["median"] / (df["median"] - 2)), atol=0.6)
