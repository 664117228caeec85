"""Workbooks, Parquet and Stata files: what a person sees in them, and what their metadata says."""

import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest

from support import ROOT, assert_clean, fitted_json, homes, run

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
