"""``predict`` gives each row of its input a row of output, and says why any is blank."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.models import TableRegressor, save
from support import homes, run

pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.errors.BayestwinWarning")
TABLE = homes().assign(sold=pd.date_range("2023-01-01", periods=60, freq="9D"), garden=np.arange(60) % 4 == 0)


@pytest.fixture
def predict(tmp_path):
    """Returns the model, the predicted means and the notes, for new rows as CSV text or as a file."""

    def predict(formula, new, *flags, table=TABLE):
        model = TableRegressor(formula=formula).fit(table)
        save(model, tmp_path / "model.nc")
        if isinstance(new, str):
            (tmp_path / "new.csv").write_text(new)
            new = tmp_path / "new.csv"
        result = run("predict", tmp_path, new, *flags)
        return model, pd.read_csv(io.StringIO(result.stdout))["mean"], result.stderr

    return predict


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("columns", [["area", "town"], ["area"]], ids=len)
def test_a_blank_row_keeps_its_place(predict, suffix, columns, tmp_path):
    new = TABLE.loc[[0, 2], columns].reindex([0, 1, 2])
    {"csv": new.to_csv, "parquet": new.to_parquet, "xlsx": new.to_excel}[suffix](tmp_path / f"a.{suffix}", index=False)
    model, means, notes = predict("price ~ " + " + ".join(columns), tmp_path / f"a.{suffix}")
    assert_allclose(means, np.insert(model.predict(new.dropna()), 1, np.nan))
    assert "1 row left blank for missing values" in notes


def test_an_empty_line_is_a_row_only_in_a_table_of_one_column(predict):
    assert list(predict("price ~ area", "area\n50\n\n70\n")[1].isna()) == [False, True, False]
    assert list(predict("price ~ area", "area,age\n50,1\n\n70,2\n,\n\n")[1].isna()) == [False, False, True]


def test_an_unseen_category_leaves_its_row_blank(predict):
    model, means, notes = predict("price ~ area + town", "area,town\n50,Elm\n60,Ash\n70,Oak\n")
    assert_allclose(means, [np.nan, *model.predict(pd.DataFrame({"area": [60], "town": ["Ash"]})), np.nan])
    assert "2 rows left blank for categories that the fit never saw, such as 'Elm', 'Oak' in 'town'" in notes


def test_no_row_need_be_predictable(predict):
    assert predict("price ~ bs(area, 4) + town + sold", "area,town,sold\n,Elm,\n")[1].isna().tolist() == [True]


@pytest.mark.parametrize("fitted", [(False, True), ("no", "yes")], ids=str)
@pytest.mark.parametrize("new", ["TRUE\nFALSE", "yes\nno", "T\nF", "1\n0"], ids=repr)
def test_booleans_may_be_spelled_another_way(predict, fitted, new):
    table = TABLE.assign(garden=np.where(TABLE["garden"], fitted[1], fitted[0]))
    model, means, _ = predict("price ~ garden", f"garden\n{new}\n", table=table)
    assert_allclose(means, model.predict(table[:2]))


def test_dates_in_another_spelling_and_names_in_another_case(predict):
    new = "AREA,sold\n50,03/02/2024\n"
    model, means, _ = predict("price ~ area + sold + C(month(sold))", new, "--date-format", "%d/%m/%Y")
    assert_allclose(means, model.predict(pd.DataFrame({"area": [50], "sold": [pd.Timestamp("2024-02-03")]})))


def test_rows_outside_a_spline_are_noted_once(predict):
    assert predict("price ~ bs(area, 4)", "area\n500\n600\n")[2].count("outside the range") == 1
    assert not predict("price ~ bs(area, 4)", "area\n100\n")[2]


@pytest.mark.parametrize("formula", ["price ~ 1", "price ~ age + offset(area)"])
def test_a_mean_alone_and_an_offset(predict, formula):
    model, means, _ = predict(formula, TABLE[:3].to_csv(index=False))
    assert_allclose(means, model.predict(TABLE[:3]))
