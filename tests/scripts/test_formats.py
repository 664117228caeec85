"""Workbooks, Parquet and Stata files: what a person sees in them, and what their metadata says."""

import io
import pickle
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet

from bayestwin.models import TableRegressor, load, save
from bayestwin.scripts.tables import sources
from support import ROOT, assert_clean, fitted_json, homes, run, summary_of

TABLE = homes(30)


@pytest.fixture
def workbook(tmp_path):
    return tmp_path / "homes.xlsx"


def refusal(path, *flags):
    return run("fit", path, "--target", "price", *flags, status=2).stderr


def test_sheets_titles_and_date_cells(workbook):
    dated = TABLE.assign(sold=pd.date_range("2024-01-01", periods=30, freq="30h"))
    with pd.ExcelWriter(workbook) as book:
        pd.DataFrame({"About": ["A survey of homes"]}).to_excel(book, sheet_name="about", index=False)
        TABLE.to_excel(book, sheet_name="titled", index=False, startrow=2, startcol=1)
        book.sheets["titled"]["A1"] = "Homes sold"
        book.sheets["titled"].merge_cells("A1:E1")
        dated.to_excel(book, sheet_name="dated")
    assert "Read 'titled', of the sheets" in assert_clean(workbook)
    assert_clean(workbook, "--sheet", "titled", "--skip-rows", 2)
    assert_clean(workbook, "--sheet", 3, table=dated)
    assert "'about', 'titled', 'dated'" in refusal(workbook, "--sheet", "other")


def test_a_hidden_sheet_is_read_only_by_name(workbook):
    with pd.ExcelWriter(workbook) as book:
        homes(20, seed=1).to_excel(book, sheet_name="old", index=False)
        TABLE.to_excel(book, sheet_name="new", index=False)
        book.sheets["old"].sheet_state = "hidden"
    assert_clean(workbook)
    assert_clean(workbook, "--sheet", "old", table=homes(20, seed=1))


def test_a_merged_cell_belongs_to_all_its_rows(workbook):
    TABLE.sort_values("town").set_index(["town", "age"]).to_excel(workbook, merge_cells=True)
    assert openpyxl.load_workbook(workbook).active.merged_cells.ranges
    assert_clean(workbook, table=TABLE[["town", "age", "area", "price"]])


def test_an_escaped_carriage_return_makes_no_new_category(workbook):
    TABLE.assign(town=["Ash_x000D_", *TABLE["town"][1:]]).to_excel(workbook, index=False)
    assert_clean(workbook)


def test_formulas_that_were_never_calculated_are_named(workbook):
    TABLE.assign(rooms=[f"=A{row}/20" for row in range(2, 32)]).to_excel(workbook, index=False, engine="openpyxl")
    assert "'rooms' has formulas with no saved result, as in E2" in refusal(workbook)
    assert_clean(workbook, "--drop", "rooms")


def test_the_older_excel_format():
    """The file holds TABLE, sorted by town, whose cells are merged."""
    assert_clean(ROOT / "tests/fixtures/homes.xls")


def test_an_xls_file_that_holds_a_zipped_theme(tmp_path):
    path = tmp_path / "homes.xls"
    path.write_bytes((ROOT / "tests/fixtures/homes.xls").read_bytes())
    with zipfile.ZipFile(path, "a") as theme:
        theme.writestr("theme/theme/theme1.xml", "<theme/>")
    assert_clean(path)


def test_an_xls_file_that_excel_saved(reference):
    assert "no column 'price'. Its columns are 'x', 'y', 'z'" in refusal(reference / "files/missing-values.xls")


@pytest.mark.parametrize(
    ("usual", "odd"),
    [("<fill>.*?</fill>", "<fill/>"), ('<color theme="1" ?/>', '<color rgb="FFF"/>')],
    ids=["an empty fill", "a short colour"],
)
def test_odd_styles_hide_neither_cells_nor_formulas(usual, odd, workbook, tmp_path):
    plain = tmp_path / "plain.xlsx"
    TABLE.assign(rooms="=1+1").to_excel(plain, index=False, engine="openpyxl")
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(workbook, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(usual, odd, old.read(name).decode(), count=1))
    with pytest.raises((TypeError, ValueError)):
        openpyxl.load_workbook(workbook)
    assert_clean(workbook, "--drop", "rooms")
    assert "'rooms' has formulas with no saved result" in refusal(workbook)


def levels_in(path, tmp_path):
    """Of the grouping ``g``."""
    flags = ["--formula", "price ~ area + (1 | g)", "--group-scale", 20, "--method", "analytic"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayestwin.scripts.report.page.render", lambda *_: "")  # Drawing takes most of the time.
        run("fit", path, *flags, "--out", tmp_path)
    return load(tmp_path / "model.nc").encoding_.groups[0].levels


@pytest.mark.parametrize(("first", "kind"), [(4 * 10**15, pa.float64()), (10**18, pa.int64()), (10**19, pa.uint64())])
def test_long_ids_beside_a_null_stay_apart(first, kind, tmp_path):
    ids = [first + k % 6 for k in range(29)]
    table = pa.Table.from_pandas(TABLE).append_column("g", pa.array([None, *ids], kind))
    parquet.write_table(table, tmp_path / "homes.parquet")
    assert levels_in(tmp_path / "homes.parquet", tmp_path) == tuple(map(str, ids[:6]))


def test_long_ids_that_a_workbook_has_merged_are_refused(workbook):
    TABLE.assign(g=1e18 + np.arange(30)).to_excel(workbook, index=False)
    assert "too large to tell" in run("fit", workbook, "--formula", "price ~ area + (1 | g)", status=2).stderr


def test_a_round_id_as_r_writes_it(tmp_path):
    TABLE.assign(g=np.resize(["99999", "1e+05", "100000", "1E5", "2e10"], 30)).to_csv(tmp_path / "a.csv", index=False)
    assert set(levels_in(tmp_path / "a.csv", tmp_path)) == {"99999", "100000", "1E5", "2e10"}
    (tmp_path / "new.csv").write_text("area,g\n50,100000\n50,1e+05\n50,100000.0\n")
    result = run("predict", tmp_path, tmp_path / "new.csv")
    assert len(set(result.stdout.splitlines()[1:])) == 1
    assert "new level" not in result.stderr


def test_float32_levels_have_their_short_names(tmp_path):
    table = TABLE.assign(g=np.resize(np.float32([0.1, 1.2, 2]), 30))
    table.to_stata(tmp_path / "homes.dta", write_index=False)
    assert levels_in(tmp_path / "homes.dta", tmp_path) == ("0.1", "1.2", "2")
    assert "C(g)[T.1.2]" in fitted_json(tmp_path / "homes.dta", "--formula", "price ~ C(g)")["summary"]
    model = TableRegressor(formula="price ~ C(g)").fit(table)
    assert model.encoding_.levels["C(g)"] == ["0.1", "1.2", "2"]
    assert_allclose(model.predict(pd.DataFrame({"g": [0.1, 1.2, 2]})), model.predict(table[:3]))


UNREADABLE = {
    "lists": pa.array([[1, 2]] * 30),
    "records": pa.array([None, *[{"a": 1}] * 29]),
    "maps": pa.array([[("a", 1)]] * 30, pa.map_(pa.string(), pa.int8())),
    "bytes": pa.array([b"\xff\x00"] * 30),
    "nanoseconds": pa.array(range(30), pa.time64("ns")),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_column_stops_only_a_fit_that_uses_it(name, tmp_path):
    path = tmp_path / "homes.parquet"
    parquet.write_table(pa.Table.from_pandas(TABLE).add_column(1, "extra", UNREADABLE[name]), path)
    assert_clean(path, "--drop", "extra")
    assert re.search(r"'extra' holds \w+.*--drop", refusal(path))


@pytest.mark.parametrize("name", ["lists", "records", "maps", "bytes"])
def test_an_unused_column_of_a_dataframe_may_hold_anything(name):
    model = TableRegressor(formula="price ~ area")
    expected = model.fit(TABLE).coef_
    for options in ({}, {"types_mapper": pd.ArrowDtype}):
        assert_allclose(model.fit(TABLE.assign(extra=UNREADABLE[name].to_pandas(**options))).coef_, expected)


def test_a_column_that_is_unreadable_only_in_a_later_chunk_loses_no_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_CELLS", 400)
    homes(150).assign(town=[b"Ash", b"Birch"] * 74 + [b"\xff"] * 2).to_parquet(tmp_path / "homes.parquet")
    assert "'town' holds binary" in refusal(tmp_path / "homes.parquet")


def test_a_missing_code_is_found_among_float32(tmp_path):
    table = TABLE.astype({"area": "float32"})
    table.loc[:2, "area"] = np.float32(-99.9)
    table.to_parquet(tmp_path / "homes.parquet")
    assert_clean(tmp_path / "homes.parquet", "--missing", "-99.9", table=table[3:])


def test_parquet_categories_of_integers_stay_categories(tmp_path):
    table = TABLE.assign(town=pd.Categorical(np.resize([10, 2, 7], 30)))
    table.to_parquet(tmp_path / "homes.parquet")
    assert_clean(tmp_path / "homes.parquet", table=table)


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
def test_the_baseline_is_the_first_declared_level_with_rows(suffix, tmp_path):
    path = tmp_path / f"homes.{suffix}"
    table = TABLE.assign(town=pd.Categorical(TABLE["town"], ["Elm", "Cedar", "Ash", "Birch"]))
    if suffix == "dta":
        table.to_stata(path, write_index=False)
    else:
        table.to_parquet(path)
    assert list(fitted_json(path, "--formula", "price ~ town")["summary"])[1:3] == ["town[T.Ash]", "town[T.Birch]"]


def test_a_folder_is_named_as_one(tmp_path):
    assert "is a folder. Pass the files" in refusal(tmp_path)


@pytest.mark.parametrize("name", [None, "__null_dask_index__", "parcel"])
def test_a_parquet_index_is_no_predictor(name, tmp_path):
    TABLE.set_axis(pd.Index(np.arange(30) ** 2, name=name)).to_parquet(tmp_path / "homes.parquet")
    assert ("Left out 'parcel'" in assert_clean(tmp_path / "homes.parquet")) == (name == "parcel")


def test_a_parquet_index_can_be_asked_for(tmp_path):
    TABLE.set_index("age").to_parquet(tmp_path / "homes.parquet")
    assert "age" in fitted_json(tmp_path / "homes.parquet", "--formula", "price ~ . + age")["summary"]


def test_stata_labels_and_dates(tmp_path):
    path = tmp_path / "homes.dta"
    table = TABLE.astype({"town": "category"}).assign(sold=pd.date_range("2024-01-01", periods=30))
    table.to_stata(path, write_index=False, convert_dates={"sold": "td"})
    assert_clean(path, table=table)

    TABLE.assign(age=[99, *TABLE["age"][1:]]).to_stata(path, write_index=False, value_labels={"age": {99: "refused"}})
    assert "'refused' at row 1" in refusal(path)
    assert_clean(path, "--missing", "refused", table=TABLE[1:])


def with_labels(path, values, labels):
    table = TABLE.assign(q=np.resize(values, 30))
    table.to_stata(path, write_index=False, value_labels={"q": labels})
    return table


def test_a_scale_with_labelled_ends_is_its_numbers(tmp_path):
    table = with_labels(tmp_path / "a.dta", range(1, 10), {1: "not at all", 7: "a lot", 9: "very much"})
    assert "Read 'q' as its numbers" in assert_clean(tmp_path / "a.dta", table=table)


@pytest.mark.parametrize("formula", ["q ~ area", "price ~ I(q)"])
def test_a_labelled_scale_is_its_numbers_where_numbers_are_needed(formula, tmp_path):
    table = with_labels(tmp_path / "a.dta", [1, 2, 4], {1: "poor", 2: "fair", 4: "good"})
    expected = TableRegressor(formula=formula).fit(table).summary()
    assert_allclose(summary_of(fitted_json(tmp_path / "a.dta", "--formula", formula)), expected, rtol=1e-7)


def test_labelled_numbers_can_be_kept_beside_their_predictions(tmp_path):
    table = with_labels(tmp_path / "a.dta", [1, 2, 4], {1: "poor", 2: "fair", 4: "good"})
    model = TableRegressor(formula="price ~ q").fit(table)
    save(model, tmp_path / "model.nc")
    predicted = pd.read_csv(io.StringIO(run("predict", tmp_path, tmp_path / "a.dta", "--keep", "q").stdout))
    assert_allclose(predicted["mean"], model.predict(table))


def test_values_that_share_a_label(tmp_path):
    path = tmp_path / "a.dta"
    table = with_labels(path, [1, 2, 8, 9], {1: "yes", 2: "no", 8: "no answer", 9: "no answer"})
    assert_clean(path, "--drop", "q")
    names = list(fitted_json(path, "--formula", "price ~ q")["summary"])[1:-1]
    assert names == ["q[T.no]", "q[T.no answer (8)]", "q[T.no answer (9)]"]
    assert "has 8, labelled 'no answer' at row 3" in run("fit", path, "--formula", "q ~ area", status=2).stderr
    assert fitted_json(path, "--formula", "q ~ area", "--missing", "no answer")["rows"] == (table["q"] < 8).sum()
    assert fitted_json(path, "--formula", "q ~ area", "--as-written", "q")["rows"] == 30


def test_a_stata_year_is_a_number(tmp_path):
    years = np.resize([2001, 2002, 2005], 30)
    dated = TABLE.assign(year=pd.to_datetime(years.astype(str)))
    dated.to_stata(tmp_path / "a.dta", write_index=False, convert_dates={"year": "ty"})
    assert_clean(tmp_path / "a.dta", table=TABLE.assign(year=years))


def test_a_faulty_stata_date_stops_only_a_fit_that_uses_it(tmp_path):
    path = tmp_path / "a.dta"
    TABLE.assign(sold=pd.Timestamp("1961-01-01")).to_stata(path, write_index=False, convert_dates={"sold": "td"})
    path.write_bytes(path.read_bytes().replace(np.float64(366).tobytes(), np.float64(1e30).tobytes()))
    assert_clean(path, "--drop", "sold")
    assert "'sold' has a date format, but numbers that are no dates" in refusal(path)


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".parquet", ".dta"])
@pytest.mark.parametrize("content", ["", TABLE.to_csv()], ids=["empty", "text"])
def test_damaged_files_are_named(suffix, content, tmp_path):
    (tmp_path / f"homes{suffix}").write_text(content)
    assert f"homes{suffix}" in refusal(tmp_path / f"homes{suffix}")


def test_other_formats_are_named_as_unsupported(tmp_path):
    TABLE.to_feather(tmp_path / "homes.feather")
    TABLE.to_json(tmp_path / "homes.json")
    (tmp_path / "homes.pickle").write_bytes(pickle.dumps(TABLE))
    for path in tmp_path.iterdir():
        assert f"is a {path.suffix} file, a format that is not supported" in refusal(path)
