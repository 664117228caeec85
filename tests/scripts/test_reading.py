"""Tables as people save them: the clean file's result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.models import TableRegressor
from bayestwin.scripts.tables import sources
from support import fitted_json, homes, run, summary_of

TABLE = homes(30)
CSV = TABLE.to_csv(index=False)
LINES = CSV.splitlines()
TOTALS = f"{TABLE['area'].sum():.1f},{TABLE['age'].sum()},{{}},{TABLE['price'].sum():.2f}\n"


def with_cell(column, row, text):
    table = TABLE.astype(str)
    table.loc[row, column] = text
    return table.to_csv(index=False)


def assert_clean(path, *flags, table=TABLE):
    found, expected = (
        summary_of(fitted_json(path, "--target", "price", *flags)),
        TableRegressor().fit(table, "price").summary(),
    )
    assert list(found.index) == list(expected.index)
    assert_allclose(found, expected, rtol=1e-7, atol=1e-12)


SAME = {
    "tabs": (TABLE.to_csv(index=False, sep="\t"), []),
    "semicolons": (TABLE.to_csv(index=False, sep=";"), []),
    "bars": (TABLE.to_csv(index=False, sep="|"), []),
    "aligned with spaces": (TABLE.to_string(index=False), []),
    "all quoted": (TABLE.to_csv(index=False, quoting=1), []),
    "byte-order mark and CRLF": ("\ufeff" + CSV.replace("\n", "\r\n"), []),
    "old Mac line ends": (CSV.replace("\n", "\r"), []),
    "padded cells": (CSV.replace(",", " , "), []),
    "blank rows": ("\n\n" + CSV.replace(LINES[5], f"\n,,,\n{LINES[5]}") + "\n,,,\n", []),
    "trailing separators": (CSV.replace("\n", ",\n"), []),
    "trailing separators below the header": (LINES[0] + "\n" + "".join(f"{line},\n" for line in LINES[1:]), []),
    "an unnamed index": (TABLE.to_csv(), []),
    "an index saved twice": (TABLE.to_csv(index_label="Unnamed: 0"), []),
    "R's row names": (TABLE.to_csv(sep=" ", index_label=False), []),
    "a column of names": (TABLE.assign(owner=[f"Owner {k}" for k in range(30)]).to_csv(index=False), []),
    "an empty column": (TABLE.assign(note=np.nan).to_csv(index=False), []),
    "a column of ids": (TABLE.to_csv(index_label="ID"), []),
    "decimal commas": (TABLE.to_csv(index=False, sep=";", decimal=","), ["--decimal", ","]),
    "a title": ("Homes, 2024\n\n" + CSV, ["--skip-rows", 2]),
    "a total": (CSV + TOTALS.format("Total"), ["--skip-footer", 1]),
    "notes below": (CSV + "\nSource: a survey\n", ["--skip-footer", 1]),
    "dates left out": (TABLE.assign(sold="2024-01-31").to_csv(index=False), ["--drop", "sold"]),
}


@pytest.mark.parametrize("name", SAME)
def test_the_clean_result(name, tmp_path):
    text, flags = SAME[name]
    (tmp_path / "homes.csv").write_bytes(text.encode())
    assert_clean(tmp_path / "homes.csv", *flags)


REFUSED = {
    "a stray word": (with_cell("age", 5, "unknown"), ["'age'", "'unknown' at line 7", "--missing"]),
    "one decimal comma": (with_cell("area", 0, "61,5"), ["'area'", "line 2", "--decimal"]),
    "decimal commas": (TABLE.to_csv(index=False, sep=";", decimal=","), ["'area'", "line 2", "--decimal"]),
    "a currency sign": (with_cell("price", 3, "$120.50"), ["'price'", "line 5", "currency"]),
    "currency throughout": (
        TABLE.assign(area=[f"€ {a}" for a in TABLE["area"]]).to_csv(index=False),
        ["'area'", "currency"],
    ),
    "units throughout": (
        TABLE.assign(age=[f"{a % 4} yrs" for a in TABLE["age"]]).to_csv(index=False),
        ["'age'", "unit"],
    ),
    "infinity": (with_cell("area", 2, "inf"), ["'area'", "line 4"]),
    "ISO dates": (TABLE.assign(sold=pd.date_range("2024-01-01", periods=30)).to_csv(index=False), ["'sold'", "date"]),
    "written dates": (
        TABLE.assign(sold=np.resize(["3 Jan 2024", "Feb 5, 2024"], 30)).to_csv(index=False),
        ["'sold'", "date"],
    ),
    "a title": ("Homes sold\n\n" + CSV, ["title", "--skip-rows 2"]),
    "a padded title": ("Homes sold,,,\n,,,\n" + CSV, ["title", "--skip-rows 2"]),
    "a labelled total": (CSV + TOTALS.format("Total"), ["line 32", "total", "--skip-footer 1"]),
    "an unlabelled total": (CSV + TOTALS.format("Ash"), ["line 32", "total"]),
    "a repeated header": (CSV + CSV, ["line 32", "header is repeated"]),
    "a short row": (CSV.replace(LINES[4], "50.5,Ash,100"), ["line 5 has 3 fields"]),
    "a long row": (CSV.replace(LINES[4], "50,5,3,Ash,100"), ["line 5 has 5 fields"]),
    "a long first row": (CSV.replace(LINES[1], "50,5,3,Ash,100,5"), ["line 2 has 6 fields"]),
    "an unclosed quote": (CSV.replace("Birch", '"Birch', 1), ["line 3"]),
    "two spellings": (with_cell("town", 0, "ash"), ["'Ash', 'ash'"]),
    "repeated names": (CSV.replace("age", "area"), ["several columns called 'area'"]),
    "a nameless column": (CSV.replace("age", ""), ["column 2 holds data but has no name"]),
    "no header": ("\n".join(LINES[1:]), ["no column 'price'", "add a header"]),
    "only a header": (LINES[0], ["no rows"]),
    "nothing": ("", ["no rows"]),
    "no complete row": (
        TABLE.assign(a=[1, np.nan] * 15, b=[np.nan, 2] * 15).to_csv(index=False),
        ["'a' (15)", "--drop"],
    ),
    "too many columns": (",".join(["price", *map(str, range(10_000))]), ["limit is 10,000"]),
    "too many categories": (
        homes(1800).assign(town=[f"T{k % 600}" for k in range(1800)]).to_csv(index=False),
        ["'town'", "limit of 500"],
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_message_that_names_the_cause(name, tmp_path):
    text, parts = REFUSED[name]
    (tmp_path / "homes.csv").write_bytes(text.encode())
    result = run("fit", tmp_path / "homes.csv", "--target", "price", "--method", "analytic", status=2)
    assert all(part in result.stderr for part in parts), result.stderr
    assert not result.stdout


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_other_encodings_need_their_flag(encoding, tmp_path):
    table = TABLE.rename(columns={"area": "面积"})
    table.to_csv(tmp_path / "homes.csv", index=False, encoding=encoding)
    assert "--encoding" in run("fit", tmp_path / "homes.csv", "--target", "price", status=2).stderr
    assert_clean(tmp_path / "homes.csv", "--encoding", encoding, table=table)


def test_thousands_must_be_grouped_in_threes(tmp_path):
    table = TABLE.assign(price=TABLE["price"] * 100)
    written = table.assign(price=table["price"].map("{:,.0f}".format))
    written.to_csv(tmp_path / "homes.csv", index=False)
    assert_clean(tmp_path / "homes.csv", "--thousands", ",", table=table)
    written.assign(area="61,5").to_csv(tmp_path / "homes.csv", index=False)
    assert "'61,5'" in run("fit", tmp_path / "homes.csv", "--target", "price", "--thousands", ",", status=2).stderr


def test_missing_values_are_counted_by_column(tmp_path):
    table = TABLE.astype(str)
    table.loc[0, "area"], table.loc[1, "price"], table.loc[2, "price"], table.loc[3, "age"] = ("", "NA", "?", "-99")
    table.to_csv(tmp_path / "homes.csv", index=False)
    flags = ["--missing", "?", "--missing", "-99"]
    output = run("fit", tmp_path / "homes.csv", "--target", "price", "--method", "analytic", *flags).stdout
    assert "Dropped 4 rows of 30 for missing values in 'price' (2), 'area' (1), 'age' (1)" in output
    assert_clean(tmp_path / "homes.csv", *flags, table=TABLE[4:])


def test_none_is_a_category_and_na_can_be_one(tmp_path):
    table = TABLE.replace({"Ash": "NA", "Birch": "None"})
    table.to_csv(tmp_path / "homes.csv", index=False)
    assert (
        "Read 'NA' in 'town' as missing"
        in run("fit", tmp_path / "homes.csv", "--target", "price", "--method", "analytic").stdout
    )
    assert_clean(tmp_path / "homes.csv", "--categorical", "town", table=table)


def test_true_and_false_are_one_and_zero(tmp_path):
    table = TABLE.assign(garden=TABLE["age"] % 2 == 0)
    (tmp_path / "homes.csv").write_text(table.to_csv(index=False).replace("True", "TRUE").replace("False", "false"))
    assert_clean(tmp_path / "homes.csv", table=table)


def test_workbooks(tmp_path):
    path = tmp_path / "homes.xlsx"
    with pd.ExcelWriter(path) as book:
        TABLE.to_excel(book, sheet_name="plain", index=False)
        TABLE.to_excel(book, sheet_name="titled", index=False, startrow=2, startcol=1)
        book.sheets["titled"]["A1"] = "Homes sold"
        TABLE.assign(sold=pd.Timestamp("2024-01-31")).to_excel(book, sheet_name="dated")
    assert_clean(path)
    assert_clean(path, "--sheet", "titled", "--skip-rows", 2)
    for sheet, message in (
        ("2", "--skip-rows 2"),
        ("dated", "at row 2. That is a date"),
        ("other", "'plain', 'titled', 'dated'"),
    ):
        assert message in run("fit", path, "--target", "price", "--sheet", sheet, status=2).stderr


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_damaged_binary_files(suffix, tmp_path):
    (tmp_path / f"homes{suffix}").write_text(CSV)
    assert f"homes{suffix}" in run("fit", tmp_path / f"homes{suffix}", "--target", "price", status=2).stderr


def test_many_files_in_many_chunks_equal_one_table(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_CELLS", 400)
    table = homes(900)
    table.loc[870:, "town"] = "Alder"  # It is first seen late, and sorts first.
    table[:500].to_csv(tmp_path / "a.csv", index=False)
    table[500:].sample(frac=1, random_state=0).iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    assert_clean(tmp_path / "a.csv", tmp_path / "b.parquet", "--out", tmp_path, table=table)
    assert "a random sample of 100 of the 900 rows" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(run("predict", tmp_path, tmp_path / "a.csv", tmp_path / "b.parquet").stdout.splitlines()) == 901

    lines = table.to_csv(index=False).splitlines()
    for row, line, message in (
        (700, "50,old,Ash,100", "'old' at line 701"),
        (101, "1,2,Ash,4,,6", "line 102 has 6 fields"),
    ):
        (tmp_path / "a.csv").write_text("\n".join([*lines[:row], line, *lines[row:]]))
        assert message in run("fit", tmp_path / "a.csv", "--target", "price", status=2).stderr
