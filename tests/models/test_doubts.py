"""Tables that can mean two things are refused alike in Python and by the command, and either answer is taken."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import BayestwinWarning
from bayestwin.models import TableRegressor, load, save
from bayestwin.scripts.tables import sources
from support import assert_clean, fitted_json, homes, published, run

TABLE = homes(30)
NUMBERS = ["area", "age", "price"]


def with_cells(column, *values):
    return TABLE.assign(**{column: [*values, *TABLE[column][len(values) :]]})


def written(table, folder, name="homes.csv"):
    table.to_csv(folder / name, index=False)
    return folder / name


def refusal(*arguments):
    return run(*arguments, status=2).stderr


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("area", [-999]),
        ("price", [-99.9]),
        ("age", [9999]),
        ("age", [-1, -1, -1]),
        ("age", [99, 98]),
        ("age", [-9, -8]),
    ],
)
def test_a_missing_code(column, codes, tmp_path):
    table = with_cells(column, *codes)
    with pytest.raises(
        ValueError, match=rf"'{column}' has {codes[0]}.*\.replace\(\[{codes[0]}.*as_written=\['{column}'\]"
    ):
        TableRegressor().fit(table, "price")
    assert TableRegressor(as_written=[column]).fit(table, "price").n_samples_seen_ == 30

    path = written(table, tmp_path)
    missing = [word for code in dict.fromkeys(codes) for word in ("--missing", str(code))]
    message = refusal("fit", path, "--target", "price")
    assert " ".join(missing) in message
    assert f"--as-written {column}" in message
    assert_clean(path, *missing, table=TABLE[len(codes) :])
    assert fitted_json(path, "--target", "price", "--as-written", column)["rows"] == 30


def test_a_code_in_a_separate_y():
    with pytest.raises(ValueError, match="'y' has -999"):
        TableRegressor().fit(TABLE[["area"]], with_cells("price", -999)["price"].to_numpy())


@pytest.mark.parametrize(
    "values",
    [
        np.append(np.zeros(20), np.linspace(500, 600, 10)),
        np.minimum(np.arange(30) * 5, 99),
        np.minimum(np.geomspace(1, 1e5, 30), 9999),
        np.resize([-1, 0, 1], 30),
        np.resize(np.arange(-1, 9), 30),
        np.resize([95, 96, 99], 30),
        np.append(np.arange(29) * 10, 999),
    ],
    ids=["zeros", "a capped score", "a top code", "a sign", "a scale from -1", "years", "one price"],
)
def test_real_values_are_no_codes(values):
    assert TableRegressor().fit(TABLE.assign(age=values), "price").n_samples_seen_ == 30


def test_codes_in_a_published_table():
    with pytest.raises(ValueError, match="'kids' has 99 and 98"):
        TableRegressor(formula="earnings ~ kids").fit(published("Ecdat/PSID"))


def test_a_code_in_one_later_row(tmp_path):
    save(TableRegressor().fit(TABLE, "price"), tmp_path / "model.nc")
    model, row = load(tmp_path / "model.nc"), with_cells("age", -999)[:1]
    for call in (model.partial_fit, model.predict):
        with pytest.raises(ValueError, match="'age' has -999"):
            call(row)
    assert model.n_samples_seen_ == 30
    with pytest.raises(ValueError, match="'price' has -999"):
        model.score(with_cells("price", -999))
    path = written(row, tmp_path)
    assert "--missing -999" in refusal("predict", tmp_path, path)
    assert "--missing -999" in refusal("update", tmp_path, path, "--out", tmp_path)
    run("predict", tmp_path, path, "--as-written", "age")


def test_the_first_fits_answer_holds_for_later_rows(tmp_path):
    save(TableRegressor(as_written="age").fit(TABLE, "price"), tmp_path / "model.nc")
    assert load(tmp_path / "model.nc").partial_fit(with_cells("age", -999)).n_samples_seen_ == 60


GRAND = TABLE[NUMBERS].sum().to_frame().T
BY_TOWN = TABLE.groupby("town")[NUMBERS].sum().reset_index()
WITH_TOTALS = {
    "first": pd.concat([GRAND.assign(town="Total"), TABLE]),
    "unlabelled": pd.concat([TABLE[:9], GRAND.assign(town="Shire"), TABLE[9:]]),
    "subtotals": pd.concat([BY_TOWN.assign(town=BY_TOWN["town"] + " total"), TABLE]),
    "both": pd.concat([GRAND.assign(town="All"), BY_TOWN.assign(town="Subtotal"), TABLE]),
    "beside a gap": pd.concat([GRAND.assign(town="Total"), with_cells("town", None)]),
}


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("name", WITH_TOTALS)
def test_totals_among_the_rows(name, tmp_path, monkeypatch):
    table = WITH_TOTALS[name].reset_index(drop=True)
    with pytest.raises(ValueError, match=r"sums of the other rows.*Remove.*as_written=\['area'\]"):
        TableRegressor(formula="price ~ area").fit(table)
    TableRegressor(formula="price ~ area", as_written=["area"]).fit(table)
    monkeypatch.setattr(sources, "CHUNK_CELLS", 40)
    flags = [written(table, tmp_path), "--formula", "price ~ area"]
    assert "--as-written area" in refusal("fit", *flags)
    assert fitted_json(*flags, "--as-written", "area")["rows"] == len(table)


def test_a_total_in_the_index_or_in_an_update():
    table = pd.concat([TABLE[NUMBERS], GRAND.set_axis(["Total"])])
    with pytest.raises(ValueError, match="'Total', at row Total"):
        TableRegressor(formula="price ~ 1").fit(TABLE).partial_fit(table)


def test_a_category_that_is_called_total_stays(tmp_path):
    table = TABLE.assign(town=np.resize(["Total", "Partial"], 30), age=np.repeat(np.arange(15), 2))
    assert_clean(written(table, tmp_path), table=table)


@pytest.mark.parametrize("label", ["new ash", "New  Ash", "NewAsh"])
def test_a_level_in_another_case_or_spacing(label, tmp_path):
    known = TABLE.replace({"Ash": "New Ash"})
    new = known[:3].replace({"New Ash": label})
    model = TableRegressor(formula="price ~ area + (1 | town)", group_scale=20.0).fit(known)
    for call in (model.predict, model.partial_fit, lambda rows: model.fit(pd.concat([known, rows]))):
        with pytest.raises(ValueError, match=r"only in case, spacing.*as_written=\['town'\]"):
            call(new)
    save(model, tmp_path / "model.nc")
    assert "--as-written town" in refusal("predict", tmp_path, written(new, tmp_path))
    assert "--as-written town" in refusal("update", tmp_path, tmp_path / "homes.csv", "--out", tmp_path)
    assert "new level" in run("predict", tmp_path, tmp_path / "homes.csv", "--as-written", "town").stderr

    model.set_params(as_written=["town"]).partial_fit(new).set_params(as_written=())
    assert len(model.partial_fit(new.replace({"Birch": "Elm"})).group_effects("town")) == 5


@pytest.mark.parametrize("term", ["s(area)", "bs(log(area), df=4)"])
def test_an_update_far_outside_a_spline(term, tmp_path):
    model = TableRegressor(formula=f"price ~ {term}").fit(TABLE)
    save(model, tmp_path / "model.nc")
    far = with_cells("area", 250.0)
    with pytest.raises(ValueError, match=r"row 0, lie far outside.*fit again.*as_written=\['area'\]"):
        model.partial_fit(far)
    assert "--as-written area" in refusal("update", tmp_path, written(far, tmp_path), "--out", tmp_path)
    assert model.partial_fit(with_cells("area", TABLE["area"].max() + 2)).n_samples_seen_ == 60
    assert model.partial_fit(pd.concat([homes(299), with_cells("area", 190.0)[:1]])).n_samples_seen_ == 360
    assert model.set_params(as_written=["area"]).partial_fit(far).n_samples_seen_ == 390


@pytest.mark.parametrize("name", ["id", "patient_no", "PatientID", "...1", "X", "Unnamed: 0"])
def test_a_column_that_numbers_the_rows_is_left_out(name, tmp_path):
    table = TABLE.copy()
    table.insert(0, name, np.arange(1, 31))
    for formula in (None, "~ ."):
        with pytest.warns(BayestwinWarning, match=f"Left out '{name}'"):
            model = TableRegressor(formula=formula).fit(table.sample(frac=1, random_state=0), "price")
        assert_allclose(model.predict(TABLE), TableRegressor().fit(TABLE, "price").predict(TABLE))
    assert name in TableRegressor(formula=f"price ~ . + `{name}`").fit(table).feature_names_in_
    assert name in TableRegressor(as_written=[name]).fit(table, "price").feature_names_in_
    assert name not in TableRegressor(formula=f"price ~ . - `{name}`").fit(table).feature_names_in_
    assert "Left out" in assert_clean(written(table, tmp_path))


def test_a_column_that_names_the_rows_is_left_out():
    table = TABLE.assign(patient=[f"P{k:03}" for k in range(30)])
    with pytest.warns(BayestwinWarning, match="Left out 'patient'"):
        assert_allclose(TableRegressor().fit(table, "price").coef_, TableRegressor().fit(TABLE, "price").coef_)


@pytest.mark.parametrize(
    ("name", "step"), [("year", 1), ("t", 1), ("visit_no", 1), ("x", 1), ("X", 7), ("cell_number", 7)]
)
def test_a_time_or_a_measurement_stays(name, step, tmp_path):
    table = TABLE.copy()
    table.insert(0, name, step * np.arange(1, 31))
    assert name in TableRegressor().fit(table, "price").feature_names_in_
    assert_clean(written(table, tmp_path), table=table)
