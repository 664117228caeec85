"""The model file holds nobody's row, and stands alone without the data file that does."""

import json
import pickle
import shutil
import warnings
from copy import deepcopy
from functools import cache

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

from bayestwin.analytic import (
    AnalyticRegressor,
    BayestwinWarning,
    Gaussian,
    ImproperPosteriorError,
    rank_by_evidence,
)
from bayestwin.models import MCMCRegressor, TableRegressor, check_draws, load, plots, save
from support import ROOT, regression, run

pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")


def payroll(rows=60, seed=0):
    """No two numbers are alike. Ten teams, and the role 'chief', have one row each."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.uniform(20, 65, rows), "hours": rng.uniform(10, 50, rows)})
    table["team"] = [f"t{k if k < 10 else 10 + k % 8}" for k in range(rows)]
    table["role"] = ["chief", *np.resize(["clerk", "driver"], rows - 1)]
    table["share"] = rng.uniform(0.5, 2, rows)
    by_team = table["team"].map(dict(zip(table["team"].unique(), rng.normal(0, 300, rows), strict=False)))
    return table.assign(pay=900 + 20 * table["age"] + 9 * table["hours"] + by_team + rng.normal(0, 200, rows))


TABLE = payroll()
NEW = payroll(14, seed=1).assign(team=["t0", "t3", "t12", "t15", "new", "newer", "new"] * 2)
PLAIN = "pay ~ age + hours"


def sampled(prior="gaussian", **options):
    return MCMCRegressor(prior, draws=100, chains=2, random_state=0, **options)


KINDS = {
    "plain": (AnalyticRegressor(), PLAIN, 60),
    "weights": (AnalyticRegressor(weight_kind="precision"), PLAIN, 60),
    "survey": (AnalyticRegressor(weight_kind="sampling"), PLAIN, 60),
    "sampled": (sampled(), PLAIN, 60),
    "lone level": (AnalyticRegressor("auto"), "pay ~ age * hours + role", 60),
    "no intercept": (AnalyticRegressor("auto"), "pay ~ 0 + age + role", 60),
    "reml": (AnalyticRegressor("flat", noise="evidence"), f"{PLAIN} + (1 | team)", 60),
    "groups": (AnalyticRegressor(weight_kind="precision"), f"{PLAIN} + (1 | team)", 60),
    "slopes": (sampled(), f"{PLAIN} + (age | team)", 60),
    "student": (AnalyticRegressor(likelihood="student", weight_kind="sampling"), PLAIN, 60),
    "student groups": (sampled(likelihood="student"), f"{PLAIN} + (1 | team)", 60),
    "sparse": (AnalyticRegressor("spike-and-slab"), f"{PLAIN} + role", 60),
    "wide": (AnalyticRegressor(), "pay ~ age * hours * share", 6),
    "one row": (AnalyticRegressor(Gaussian(scale=5), noise=100, standardize=True, fit_intercept=False), PLAIN, 1),
}
IN_ONE_FILE = ["plain", "weights", "survey", "sampled"]
IN_TWO_FILES = [kind for kind in KINDS if kind not in IN_ONE_FILE]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """By kind: the fitted model, its file, and a copy of that in a folder by itself."""

    @cache
    def of_kind(kind):
        estimator, formula, rows = KINDS[kind]
        weights = "share" if estimator.weight_kind else None
        model = TableRegressor(estimator, formula).fit(TABLE[:rows], sample_weight=weights)
        path = tmp_path_factory.mktemp("whole") / "model.nc"
        save(model, path)
        return model, path, tmp_path_factory.mktemp("alone").joinpath(path.name)

    def with_a_copy(kind):
        model, path, copy = of_kind(kind)
        return model, path, shutil.copy(path, copy)

    return with_a_copy


def numbers_in(path):
    """Every number in every variable and attribute, the JSON's among them."""
    found = []

    def keep(text):
        found.append([float(text)])

    def visit(_, item):
        for value in [*item.attrs.values(), *([item[()]] if isinstance(item, h5py.Dataset) else [])]:
            if isinstance(value, str) and value.startswith("{"):
                json.loads(value, parse_float=keep)
            elif np.asarray(value).dtype.kind == "f":
                found.append(np.ravel(value))

    with h5py.File(path) as file:
        visit("", file)
        file.visititems(visit)
    return np.concatenate(found)


def cells_in(path, table):
    """How many of the table's cells the file holds: as they are, or less the first row's, and weighted or not."""
    cells = table[["age", "hours", "share", "pay"]].to_numpy()
    forms = np.stack([cells, cells - cells[0]])
    forms = np.abs(np.vstack([forms, forms * np.sqrt(table[["share"]].to_numpy())]))
    stored = np.sort(np.abs(numbers_in(path)))
    is_stored = np.searchsorted(stored, forms * (1 + 1e-13)) > np.searchsorted(stored, forms * (1 - 1e-13))
    return is_stored.any(axis=0).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_file_holds_no_row(saved, kind):
    _, path, _ = saved(kind)
    table = TABLE[: KINDS[kind][2]]
    assert cells_in(path, table) == 0
    with h5py.File(path) as file:
        assert ("data_summary" in file) == (kind in IN_ONE_FILE)
    if kind in IN_ONE_FILE:
        assert list(path.parent.iterdir()) == [path]
    else:  # The same search does find them where they are.
        assert cells_in(path.with_name("model.data.nc"), table) >= {"groups": 30, "student": 180}.get(kind, 2)


def greatest_leverage(X, y, weights):
    left, singular, _ = np.linalg.svd(np.column_stack([np.ones(len(y)), X, y]) * np.sqrt(weights)[:, None], False)
    return (left[:, singular > 1e-9 * singular[0]] ** 2).sum(axis=1).max()


def test_the_summary_counts_as_hiding_the_rows_just_where_every_leverage_is_low():
    verdicts = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        rows = rng.choice([5, 25, 3000])
        X, y = regression(rows, 4, seed)
        weights = rng.integers(0, 3, rows) + (np.arange(rows) < 4) if seed % 2 else np.ones(rows)
        rare = np.arange(rows) < rng.integers(1, 5)
        match seed % 6:
            case 0 | 1:  # A rare level, which may be the baseline.
                X[:, 0] = rare if seed % 4 else ~rare
            case 2:  # The same, in no one column.
                X[:, 0] = X[:, 1] - X[:, 2] + rare
            case 3:
                y[-1] += rng.uniform(0, 2) * np.sqrt(rows) * 300
            case 4:  # Constant and repeated columns single nobody out.
                X[:, 0], X[:, 1] = 7.0, X[:, 2]
        given = sparse.csr_array(X) if seed % 5 == 0 else X + 1e6 * (seed % 5 == 1) * np.array([0, 0, 0, 1])
        hides = AnalyticRegressor().partial_fit(given, y, weights).state_.data.hides_rows
        assert hides == (greatest_leverage(X, y, weights) < 0.5), seed
        verdicts.append(hides)
    assert 20 < sum(verdicts) < 100


def test_a_later_batch_can_give_a_row_away_and_then_the_data_file_appears(tmp_path):
    X, y = regression(60, 3)
    X[:, 0] = np.arange(60) == 59
    model = AnalyticRegressor().fit(X[:50], y[:50]).partial_fit(X[50:51], y[50:51])
    save(model, tmp_path / "m.nc")
    assert not (tmp_path / "m.data.nc").exists()
    save(load(tmp_path / "m.nc").partial_fit(X[51:], y[51:]).partial_fit(X[:5], y[:5]), tmp_path / "m.nc")
    assert (tmp_path / "m.data.nc").exists()


@pytest.mark.parametrize("kind", ["plain", "weights", "survey"])
def test_a_tall_model_is_whole_in_one_file(saved, kind):
    model, _, copy = saved(kind)
    assert_frame_equal(load(copy).summary(0.8), model.summary(0.8), rtol=1e-12)
    once = TableRegressor(*KINDS[kind][:2]).fit(pd.concat([TABLE, NEW]), sample_weight=model.encoding_.weight)
    assert_frame_equal(load(copy).partial_fit(NEW).summary(), once.summary(), rtol=1e-8)


@pytest.mark.parametrize("kind", IN_TWO_FILES)
def test_with_both_files_every_number_is_the_same(saved, kind):
    model, path, _ = saved(kind)
    loaded = load(path)
    assert loaded.notes_ == model.notes_
    assert_frame_equal(loaded.summary(0.8), model.summary(0.8), check_exact=True)
    assert (loaded.predict_interval(NEW[:5]) == model.predict_interval(NEW[:5])).all()
    updated = (each.partial_fit(NEW).state_.data.factor for each in (loaded, deepcopy(model)))
    assert np.array_equal(*updated)


def assert_close(found, expected, error, quantile_error):
    limits = expected[["sd"]].to_numpy() * [error, error, quantile_error, quantile_error, quantile_error]
    columns = ["mean", "sd", "lower", "median", "upper"]
    assert list(found.index) == list(expected.index)
    assert ((found[columns] - expected[columns]).abs() <= limits).all(axis=None)


def predictions(model, noise):
    predictive = model.predictive(NEW[:5], noise)
    columns = [predictive.mean(), predictive.std(), *predictive.ppf([[0.025], [0.5], [0.975]])]
    return pd.DataFrame(np.transpose(columns), columns=["mean", "sd", "lower", "median", "upper"])


@pytest.mark.parametrize("kind", IN_TWO_FILES)
def test_without_its_data_a_model_answers_to_the_accuracy_that_it_states(saved, kind):
    model, _, copy = saved(kind)
    with warnings.catch_warnings(action="error"):
        alone = load(copy)
    is_analytic = isinstance(model.estimator_, AnalyticRegressor)
    errors = (alone.accuracy_.error, alone.accuracy_.quantile_error) if is_analytic else (1e-9, 1e-9)
    assert errors[0] < 1
    assert alone.notes_[:-1] == model.notes_
    assert "without its data file" in alone.notes_[-1]

    assert str(alone.prior_) == str(model.prior_)
    assert alone.prior_.scales == model.prior_.scales
    assert (alone.map_scales_, alone.n_samples_seen_) == (model.map_scales_, model.n_samples_seen_)
    assert (alone.map_coef_ == model.map_coef_).all()
    assert_frame_equal(alone.summary(), model.summary(), check_exact=True)
    assert_allclose(alone.coef_, model.coef_, rtol=1e-10)
    assert_allclose(alone.predict(NEW), model.predict(NEW), rtol=1e-10)

    assert_close(alone.summary(0.8), model.summary(0.8), *errors)
    assert_allclose(*((table["effect_per_sd"]) for table in (alone.summary(0.8), model.summary())), rtol=1e-9)
    assert_close(alone.effects(TABLE), model.effects(TABLE), *errors)
    for noise in (True, False):
        assert_close(predictions(alone, noise), predictions(model, noise), *errors)
    if model.encoding_.groups:
        found, expected = alone.group_effects("team"), model.group_effects("team")
        assert_close(found, expected, *errors)
        assert_allclose(found[["mean", "effect_per_sd"]], expected[["mean", "effect_per_sd"]], rtol=1e-9)
    if kind == "sparse":
        assert_frame_equal(alone.subsets(), model.subsets())
        assert alone.summary(0.8)["prob_included"].equals(model.summary()["prob_included"])
    if not is_analytic:
        assert alone.idata_["posterior"].equals(model.idata_["posterior"])
        assert_frame_equal(alone.diagnostics_.table, model.diagnostics_.table, rtol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(alone)).predict(NEW), alone.predict(NEW))


NEEDING_DATA = {
    "lone level": [
        lambda model: model.partial_fit(NEW),
        lambda model: model.loo(TABLE),
        lambda model: rank_by_evidence({"a": model, "b": model}),
        lambda model: model.estimator_.log_likelihood(model.coef_),
        lambda model: model.estimator_.log_posterior(model.coef_),
        lambda model: plots.plot_prior_posterior(model),
        lambda model: check_draws(
            {
                "weights": model.posterior_.rvs(400, 0)[:, 1:].reshape(2, 200, -1),
                "intercept": model.posterior_.rvs(400, 0)[:, 0].reshape(2, 200),
                "noise_sd": model.posterior_.marginal("noise_sd").rvs((2, 200), 0),
            },
            model,
        ),
    ],
    "student": [lambda model: model.partial_fit(NEW), lambda model: model.row_weights()],
    "slopes": [
        lambda model: model.partial_fit(NEW.assign(team="another")),
        lambda model: model.check(),
        lambda model: model.check(TABLE),
        lambda model: model.twin_,
        lambda model: model.model_,
    ],
}


@pytest.mark.parametrize("kind", NEEDING_DATA)
def test_what_needs_the_data_names_the_missing_file_and_changes_nothing(saved, kind):
    model, _, copy = saved(kind)
    alone = load(copy)
    for call in NEEDING_DATA[kind]:
        with pytest.raises(ValueError, match=r"model\.data\.nc is missing\. Put the data file .* or fit again"):
            call(alone)
    assert alone.encoding_.groupings == model.encoding_.groupings


@pytest.mark.parametrize("kind", ["groups", "student groups"])
def test_saving_it_again_loses_nothing_and_invents_nothing(saved, kind, tmp_path):
    model, path, copy = saved(kind)
    save(load(copy), tmp_path / "again.nc")
    assert [file.name for file in tmp_path.iterdir()] == ["again.nc"]
    assert np.array_equal(*(np.sort(numbers_in(file)) for file in (path, tmp_path / "again.nc")), equal_nan=True)

    shutil.copy(path.with_name("model.data.nc"), tmp_path / "again.data.nc")
    save(load(copy), tmp_path / "again.nc")
    assert_frame_equal(load(tmp_path / "again.nc").summary(0.8), model.summary(0.8), check_exact=True)


def test_a_data_file_that_is_not_the_models_own_is_named_and_not_used(saved, tmp_path):
    _, path, _ = saved("lone level")
    data = tmp_path / "model.data.nc"
    save(load(path).partial_fit(NEW[1:2]), tmp_path / "model.nc")
    later, own = data.read_bytes(), path.with_name(data.name).read_bytes()
    shutil.copy(path, tmp_path)
    changed = own.replace(TABLE.loc[0, "age"].tobytes(), bytes(8))
    for content, problem in {own[:-99]: "damaged", changed: "damaged", later: "another version of this one"}.items():
        data.write_bytes(content)
        with pytest.warns(BayestwinWarning, match=problem):
            model = load(tmp_path / "model.nc")
        with pytest.raises(ValueError, match=problem):
            model.partial_fit(NEW)
        save(model, tmp_path / "model.nc")
        assert data.read_bytes() == content
    with pytest.raises(ValueError, match="holds a model's data, and not the model"):
        load(data)


def test_moments_that_do_not_exist_are_not_invented(tmp_path):
    X, y = regression(4, 1)
    model = AnalyticRegressor("flat").fit(X, y)
    save(model, tmp_path / "m.nc")
    (tmp_path / "m.data.nc").unlink()
    alone = load(tmp_path / "m.nc")
    assert np.isinf(alone.summary(0.8)["sd"]).all()
    assert_allclose(alone.predict(X, return_std=True), model.predict(X, return_std=True))


def test_an_exact_fit_keeps_its_intervals_of_no_width(tmp_path):
    X, _ = regression(6, 3)
    y = X @ [1.0, 2.0, 3.0]
    save(AnalyticRegressor("flat").fit(X, y), tmp_path / "m.nc")
    (tmp_path / "m.data.nc").unlink()
    with warnings.catch_warnings(action="error"):
        assert_allclose(load(tmp_path / "m.nc").predict_interval(X), np.column_stack([y, y]))


def test_a_model_with_no_posterior_yet_has_none_without_its_data(tmp_path):
    X, y = regression(2, 3)
    save(AnalyticRegressor("flat").partial_fit(X, y), tmp_path / "m.nc")
    with pytest.raises(ImproperPosteriorError):
        load(tmp_path / "m.nc").summary()
    (tmp_path / "m.data.nc").unlink()
    with pytest.raises(ValueError, match=r"m\.data\.nc is missing"):
        load(tmp_path / "m.nc").summary()


@pytest.mark.parametrize("name", ["format_1/analytic", "format_2/analytic-student"])
def test_an_earlier_format_is_saved_again_without_its_rows(name, tmp_path):
    path = ROOT / "tests/fixtures" / f"{name}.nc"
    first = pd.read_csv(path.with_name("first.csv")).loc[0, "price"]
    save(load(path), tmp_path / "m.nc")
    assert first in numbers_in(path)
    assert first not in numbers_in(tmp_path / "m.nc")
    with h5py.File(tmp_path / "m.nc") as file:
        assert file.attrs["bayestwin_format"] == 3


def test_the_command_predicts_without_the_data_and_refuses_to_update(saved, tmp_path):
    model, _, copy = saved("groups")
    NEW[:5].drop(columns="share").to_csv(tmp_path / "new.csv", index=False)
    result = run("predict", copy, tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    assert "4,000 stored draws" in result.stderr
    accuracy = load(copy).accuracy_
    assert_close(pd.read_csv(tmp_path / "out.csv"), predictions(model, True), accuracy.error, accuracy.quantile_error)
    refusal = run("update", copy, tmp_path / "new.csv", "--out", tmp_path / "next", status=2).stderr
    assert "model.data.nc is missing" in refusal
    assert not (tmp_path / "next").exists()
