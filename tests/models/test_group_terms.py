"""Group terms, smooths and precision weights through TableRegressor, against dense algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from bayestwin.analytic import AnalyticRegressor, HalfNormal
from bayestwin.models import TableRegressor, load, pymc_model, save

NOISE = 300.0


def visits(rows=96, seed=0):
    """Twelve patients, in three clinics, whose ward numbers repeat from clinic to clinic."""
    rng = np.random.default_rng(seed)
    patient = np.arange(rows) % 12
    table = pd.DataFrame({"patient": patient + 1, "clinic": np.array(list("ABC"))[patient % 3], "ward": patient % 2})
    table["day"] = rng.uniform(0, 20, rows)
    table["w"] = rng.uniform(0.5, 4, rows)
    slopes = rng.normal(40, 25, 12)
    table["y"] = rng.normal(5000, 600, 12)[patient] + slopes[patient] * table["day"] + rng.normal(0, NOISE, rows)
    return table


TABLE = visits()


def known(formula, group_scale, **arguments):
    return TableRegressor(AnalyticRegressor("flat", noise=NOISE, **arguments), formula, group_scale=group_scale)


def same_level(first, second, *columns):
    return np.all([first[name].to_numpy()[:, None] == second[name].to_numpy() for name in columns], axis=0)


def kriging(covariance, table, new, weights=1.0):
    """The mean and sd of the line at new rows, with a flat intercept and slope, and the effects integrated out."""
    X, X_new = (np.column_stack([np.ones(len(rows)), rows["day"]]) for rows in (table, new))
    V = covariance(table, table) + np.eye(len(table)) * NOISE**2 / np.asarray(weights)
    system = np.block([[V, X], [X.T, np.zeros((2, 2))]])
    across = np.vstack([covariance(table, new), X_new.T])
    solved = linalg.solve(system, across)
    return table["y"].to_numpy() @ solved[:-2], np.sqrt(np.diag(covariance(new, new) - across.T @ solved))


def intercepts(*groupings):
    return lambda a, b: sum(500.0**2 * same_level(a, b, *columns) for columns in groupings)


def slopes(a, b):
    return 20.0**2 * np.outer(a["day"], b["day"]) * same_level(a, b, "patient")


BOTH = {"sd(intercept|patient)": 500.0, "sd(day|patient)": 20.0}
NEW = pd.DataFrame({"patient": [3, 99, 98, 4], "clinic": list("CCZZ"), "ward": [0, 7, 0, 1], "day": [1, 9, 30, 12.0]})


@pytest.mark.parametrize(
    ("terms", "group_scale", "covariance"),
    [
        ("(1 | patient)", 500.0, intercepts(["patient"])),
        ("(0 + day | patient)", 20.0, slopes),
        ("(day || patient)", BOTH, lambda a, b: intercepts(["patient"])(a, b) + slopes(a, b)),
        ("(1 | patient) + (day - 1 | patient)", BOTH, lambda a, b: intercepts(["patient"])(a, b) + slopes(a, b)),
        ("(1 | clinic:ward)", 500.0, intercepts(["clinic", "ward"])),
        ("(1 | clinic/ward)", 500.0, intercepts(["clinic"], ["clinic", "ward"])),
        ("(1 | clinic) + (1 | ward)", 500.0, intercepts(["clinic"], ["ward"])),
    ],
)
def test_known_and_new_levels_are_predicted_as_by_dense_algebra(terms, group_scale, covariance):
    line = known(f"y ~ day + {terms}", group_scale).fit(TABLE).predictive(NEW, noise=False)
    assert_allclose([line.mean(), line.std()], kriging(covariance, TABLE, NEW), rtol=1e-7)


def test_precision_weights_in_fitting_and_predicting():
    model = known("y ~ day + (1 | patient)", 500.0, weight_kind="precision").fit(TABLE, sample_weight="w")
    mean, sd = kriging(intercepts(["patient"]), TABLE, NEW, TABLE["w"])
    new = NEW.assign(w=[0.25, 1, 4, 9])
    assert_allclose(model.predict(new, return_std=True), [mean, np.hypot(sd, NOISE)], rtol=1e-7)
    sd = np.hypot(sd, NOISE / np.sqrt(new["w"]))
    assert_allclose(model.predict(new, return_std=True, sample_weight="w"), [mean, sd], rtol=1e-7)
    assert_allclose(model.predict_interval(new, sample_weight=new["w"])[:, 1], mean + 1.959964 * sd, rtol=1e-6)


def test_a_discount_weighs_down_the_earlier_rows():
    model = known("y ~ day + (1 | patient)", 500.0).fit(TABLE[:50]).partial_fit(TABLE[50:], discount=0.3)
    line = model.predictive(NEW, noise=False)
    weights = np.where(np.arange(len(TABLE)) < 50, 0.3, 1.0)
    assert_allclose([line.mean(), line.std()], kriging(intercepts(["patient"]), TABLE, NEW, weights), rtol=1e-7)


@pytest.fixture(scope="module")
def fitted():
    return TableRegressor(formula="y ~ day + (1 | patient)", group_scale=HalfNormal(900.0)).fit(TABLE)


def test_group_effects_are_what_a_level_adds_to_the_line(fitted):
    effects = fitted.group_effects("patient", prob=0.8)
    assert list(effects.columns) == list(fitted.summary().columns)
    assert list(effects.index) == [(str(k), "intercept") for k in range(1, 13)]
    lines = fitted.predict(pd.DataFrame({"patient": range(1, 13), "day": 0.0}))
    assert_allclose(effects["mean"] + fitted.intercept_, lines, rtol=1e-9)
    with pytest.raises(ValueError, match=r"no grouping 'clinic'\. It has 'patient'"):
        fitted.group_effects("clinic")


def test_later_batches_bring_new_levels_through_a_saved_file(fitted, tmp_path):
    late = TABLE["patient"].isin([1, 5, 10])
    save(TableRegressor(formula=fitted.formula, group_scale=HalfNormal(900.0)).fit(TABLE[~late]), tmp_path / "m.nc")
    model = load(tmp_path / "m.nc").partial_fit(TABLE[late])
    assert model.group_scale == HalfNormal(900.0)
    # The levels come in another order, so the two twins keep other nodes, each within its stated accuracy.
    expected = fitted.group_effects("patient")
    gaps = (model.group_effects("patient") - expected).abs().div(expected["sd"], axis=0)
    assert (gaps[["mean", "sd"]] < 1e-5).all(axis=None)
    assert (gaps[["lower", "median", "upper"]] < fitted.accuracy_.quantile_error).all(axis=None)
    assert_allclose(model.predict(NEW, return_std=True), fitted.predict(NEW, return_std=True), rtol=1e-6)


def test_a_refused_batch_leaves_no_level_behind(fitted):
    before = fitted.predict_interval(NEW)
    with pytest.raises(ValueError, match="discount"):
        fitted.partial_fit(NEW.assign(y=1.0), discount=2)
    assert len(fitted.estimator_.arguments().terms.groupings[0].levels) == 12
    assert_allclose(fitted.predict_interval(NEW), before, rtol=0)


@pytest.mark.parametrize("kind", [float, str, "category", "Int64"])
def test_a_label_is_the_same_level_whatever_its_type(fitted, kind):
    assert_allclose(fitted.predict(NEW.astype({"patient": kind})), fitted.predict(NEW), rtol=0)


def test_labels_that_only_look_alike_stay_apart():
    table = TABLE.assign(a=np.resize(["x:y", "x", "x"], 96), b=np.resize(["z", "y:z", "w"], 96))
    table["code"] = np.resize(["007", "7", "1.10", "1.1"], 96)
    model = known("y ~ (1 | a:b) + (1 | code)", 500.0).fit(table)
    assert len(model.group_effects("a:b")) == 3
    assert len(model.group_effects("code")) == 4


def test_a_missing_label_is_dropped_in_fitting_and_refused_in_predicting():
    table = TABLE.assign(patient=TABLE["patient"].mask(TABLE.index == 4))
    with pytest.warns(UserWarning, match="Dropped 1 of 96 rows for missing values in 'patient'"):
        model = known("y ~ day + (1 | patient)", 500.0).fit(table)
    with pytest.raises(ValueError, match="'patient' has a missing value at row 4"):
        model.predict(table)


def test_a_grouping_is_not_held_to_the_limit_on_categories():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 600, (100_000, 2))
    table = pd.DataFrame({"g": np.repeat(np.arange(100_000), 2), "y": y.ravel()})
    model = known("y ~ (1 | g)", 500.0).fit(table)
    kept = 500.0**2 / (500.0**2 + NOISE**2 / 2)
    assert_allclose(model.predict(table[-2:]), y.mean() + kept * (y[-1].mean() - y.mean()), rtol=1e-9)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(1 | country)", "single level.*Drop the term"),
        ("(1 | visit)", "as many effects as there are rows.*Drop the term"),
        ("(ward || patient)", r"constant within each level.*Write \(1 \| patient\)"),
    ],
)
def test_a_term_that_the_data_cannot_inform_is_named(terms, message):
    with pytest.warns(UserWarning, match=message):
        model = TableRegressor(formula=f"y ~ day + {terms}").fit(TABLE.assign(country="X", visit=range(96)))
    assert np.isfinite(model.summary().loc["day"]).all()


def test_the_pymc_model_takes_new_levels_and_the_estimator_does_not(fitted):
    model = pymc_model(fitted, pd.concat([TABLE, NEW.assign(y=5000.0)]))
    assert model.coords["level|patient"][-2:] == ("98", "99")
    assert len(fitted.group_effects("patient")) == len(fitted.estimator_.arguments().terms.groupings[0].levels) == 12


def waves(rows=150):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"x": rng.uniform(2000, 2030, rows), "z": rng.uniform(0, 0.01, rows), "g": np.arange(rows) % 5}
    )
    table["truth"] = 2000 * np.sin(table["x"] / 4) + 1500 * np.cos(600 * table["z"]) + 400.0 * table["g"]
    return table.assign(y=table["truth"] + rng.normal(0, NOISE, rows))


def test_two_smooths_beside_a_grouping_go_on_as_straight_lines_and_are_saved(tmp_path):
    table = waves()
    model = known("y ~ s(x) + s(z, k=10) + (1 | g)", {"s(x)": 3000.0, "s(z)": 2000.0}).fit(table)
    assert np.std(model.predict(table) - table["truth"]) < NOISE / 2
    for end, step in ((table["x"].max(), 1.0), (table["x"].min(), -1.0)):
        beyond = pd.DataFrame({"x": end + step * np.array([-1e-4, 0, 10, 100]), "z": 0.005, "g": 0})
        gradients = np.diff(model.predict(beyond)) / np.diff(beyond["x"])
        assert_allclose(gradients, gradients[0], rtol=1e-3)
    save(model, tmp_path / "m.nc")
    assert_allclose(load(tmp_path / "m.nc").predict_interval(beyond), model.predict_interval(beyond), rtol=1e-9)


def test_only_the_straight_part_of_a_smooth_can_be_unpenalized():
    with pytest.raises(ValueError, match="Name 'x' to free its straight part"):
        TableRegressor(AnalyticRegressor(unpenalized=["s(x)"]), "y ~ s(x)").fit(waves())
