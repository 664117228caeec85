"""What a reader sees first in the report of a panel, a meta-analysis and a growth curve."""

import base64
import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.scripts.text import with_interval
from support import fitted_json, published, run


def reported(folder, table, *flags):
    table.to_csv(folder / "table.csv", index=False)
    printed = run("fit", folder / "table.csv", *flags, "--method", "analytic", "--out", folder).stdout
    return printed, html.unescape((folder / "report.html").read_text(encoding="utf-8"))


def section(page, name):
    return page[page.index(f'id="{name}"') :].partition("<h2")[0]


def picture(page, alt):
    return base64.b64decode(re.search(f'base64,([^"]*)" alt="{alt}', page)[1]).decode()


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    table = published("AER/Fatalities").eval("rate = fatal / pop")
    formula = "log(rate) ~ youngdrivers + unemp + state"
    return reported(tmp_path_factory.mktemp("panel"), table, "--formula", formula)


def test_it_opens_with_the_model_and_the_first_predictors_rows(panel):
    opening = section(panel[1], "one-line")
    assert "log(rate) ~ youngdrivers + unemp + state, with normal noise and the weak prior" in opening
    assert "<image" in picture(opening, "The effect of youngdrivers")


def test_the_states_are_folded_away(panel):
    printed, page = panel
    assert "state[" not in printed
    assert "--all shows the other 47" in printed
    for name in ("effects", "coefficients"):
        rows = re.findall('<tr( class="more")?><th scope="row">(.*?)</th>', section(page, name))
        assert {"youngdrivers", "unemp"} <= {row for is_folded, row in rows if not is_folded}
        assert [bool(is_folded) for is_folded, _ in rows] == [row.startswith("state[") for _, row in rows]
    for alt in ("Forest plot", "Posterior densities"):
        assert "youngdrivers" in picture(page, alt)
        assert "state[" not in picture(page, alt)


def test_an_unclear_effect_is_still_stated_first_among_many(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((100, 9))).add_prefix("x")
    table = pd.concat([table.assign(y=table.sum(axis=1) + rng.standard_normal(100))] * 2)
    table["arm"] = np.repeat(["new", "old"], 100)  # The arms have the same rows, so the effect is exactly 0.
    _, page = reported(tmp_path, table, "--formula", "y ~ arm + .")
    assert re.search(r"No clear effect:</p>\s*<ul><li>arm: old in place of new", page)


def test_an_effect_is_for_a_rise_that_occurs(panel):
    printed, _ = panel
    coefficient, effect = re.findall(r"^ youngdrivers +(.*)", printed, re.MULTILINE)
    rise, *_, in_percent, _, _, _ = effect.split()
    assert rise == "0.01"  # Its sd is 0.025.
    assert float(in_percent[:-1]) == pytest.approx(100 * np.expm1(0.01 * float(coefficient.split()[0])), abs=0.01)


SCHOOLS = pd.DataFrame(
    {"school": list("ABCDEFGH"), "y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}
)


def test_a_meta_analysis_has_a_forest_plot_a_prediction_interval_and_no_r2(tmp_path):
    flags = ["--formula", "y ~ (1 | school)", "--se", "se", "--group-scale", 5]
    printed, page = reported(tmp_path, SCHOOLS, *flags, "--json")
    weights = 1 / (SCHOOLS["se"] ** 2 + 5**2)
    mean, variance = np.average(SCHOOLS["y"], weights=weights), 1 / weights.sum()
    found = json.loads(printed)
    for name, spread in (("mean", variance), ("prediction", variance + 5**2)):
        expected = stats.norm(mean, np.sqrt(spread)).ppf([0.025, 0.5, 0.975])
        assert_allclose(list(found["pooled"][name].values()), expected, rtol=1e-6)
    assert found["fit"]["r2"] is found["fit"]["loo"]["r2"] is None
    assert "R²" not in page
    assert f"95% prediction interval {expected[0]:.1f} to {expected[2]:.1f}" in section(page, "findings")
    labels = re.findall(">([^<]+)</text>", picture(section(page, "one-line"), "Each row's estimate"))
    assert labels[-10:] == [*"CEFDBHGA", "Pooled", "Prediction interval"]


def test_a_meta_regression_pools_at_the_mean_of_its_predictors(tmp_path):
    SCHOOLS.assign(size=np.arange(8.0) ** 2).to_csv(tmp_path / "table.csv", index=False)
    found = fitted_json(
        tmp_path / "table.csv", "--formula", "y ~ size + (1 | school)", "--se", "se", "--group-scale", 5
    )
    line = found["summary"]["intercept"]["mean"] + 17.5 * found["summary"]["size"]["mean"]
    assert found["pooled"]["mean"]["median"] == pytest.approx(line)
    assert found["fit"]["r2"] is None


@pytest.fixture(scope="module")
def growth(tmp_path_factory):
    flags = ["--formula", "Reaction ~ Days + (1 + Days | Subject)", "--prior", "flat", "--noise", "evidence"]
    table = published("lme4/sleepstudy")
    return reported(tmp_path_factory.mktemp("growth"), table, *flags, "--group-scale", "evidence")[1]


def test_remls_variance_components_have_no_interval(growth):
    assert re.findall("<td>(.*?)</td>", section(growth, "groups")) == ["18", "41.2", "72.2%", "", "25.6", "27.8%"]
    assert "intervals" not in section(growth, "groups")
    assert with_interval([41.2, 41.2, np.nextafter(41.2, 42)]) == "41.2"  # Sums over draws differ by rounding.


def test_each_subjects_own_slope_allows_for_serial_correlation(growth):
    assert "with normal noise and the flat prior" in growth
    assert "within each Subject, along Days" in growth
    assert "Do not rely" not in growth


def test_a_smooth_of_few_times_is_claimed_beside_its_interaction(tmp_path):
    published("datasets/ChickWeight").to_csv(tmp_path / "chicks.csv", index=False)
    found = fitted_json(tmp_path / "chicks.csv", "--formula", "weight ~ s(Time) + Time:C(Diet)", "--group-scale", 6)
    assert found["effects"]["Time"]["lower"] > 0
    assert found["prior"]["rests_on_prior"] == []
