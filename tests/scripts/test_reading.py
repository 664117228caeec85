"""Tables as people save them: the clean file's result, or a message that names the cause."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.models import TableRegressor
from bayestwin.scripts.tables import sources
from support import assert_clean, fitted_json, homes, run

TABLE = homes(30)
CSV = TABLE.to_csv(index=False)
LINES = CSV.splitlines()
TOTALS = f"{TABLE['area'].sum():.1f},{TABLE['age'].sum()},{{}},{TABLE['price'].sum():.2f}\n"


def with_cell(column, row, text):
    table = TABLE.astype(str)
    table.loc[row, column] = text
    return table.to_csv(index=False)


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
    "a long cell left out": (
        TABLE.assign(essay=["word " * 60_000, *"x" * 29]).to_csv(index=False),
        ["--drop", "essay"],
    ),
    "a tab in every row's cell": (TABLE.assign(note="see\tabove").to_csv(index=False), ["--drop", "note"]),
    "a cell of two lines": (
        TABLE.assign(note="one, two, three\nfour, five, six, seven, eight, nine").to_csv(index=False),
        ["--drop", "note"],
    ),
    "spaces, and a tab before the last field": (
        "".join("\t".join(line.replace(",", "   ").rsplit("   ", 1)) + "\n" for line in LINES),
        [],
    ),
    "a separator declared for Excel": ("sep=:\n" + CSV.replace(",", ":"), []),
    "full-width digits": (with_cell("age", 0, "".join(chr(ord(c) + 0xFEE0) for c in str(TABLE["age"][0]))), []),
    "a title that is only the target's name": ("price\n" + CSV, []),
    "hundreds of digits left out": (TABLE.assign(key="9" * 400).to_csv(index=False), ["--drop", "key"]),
    "dates left out": (TABLE.assign(sold="2024-01-31").to_csv(index=False), ["--drop", "sold"]),
}


@pytest.mark.parametrize("name", SAME)
def test_the_clean_result(name, tmp_path):
    text, flags = SAME[name]
    (tmp_path / "homes.csv").write_bytes(text.encode())
    assert_clean(tmp_path / "homes.csv", *flags)


def rewritten(column, spell, **options):
    return TABLE.assign(**{column: TABLE[column].map(spell)}).to_csv(index=False, **options)


MEANS = f"{TABLE['area'].mean():.1f},{TABLE['age'].mean():.1f},Average,{TABLE['price'].mean():.2f}\n"
NOTED = {
    "a title": ("Homes sold\n\n" + CSV, "row 3 for the header"),
    "a padded title": ("Homes sold,,,\n,,,\n" + CSV, "row 3 for the header"),
    "details of an export": ('"Source","A survey",\n\n"Updated","2024-06-28",\n\n' + CSV, "row 5 for the header"),
    "more comments than rows": ("# checked, and found; good\n" * 40 + CSV, "row 41 for the header"),
    "more lines of text than rows": (
        "line of the text\n" * 40 + TABLE.to_csv(index=False, sep=";"),
        "row 41 for the header",
    ),
    "a title above aligned columns": ("Homes\n# price in year 2024\n" + TABLE.to_string(index=False), "row 3 for"),
    "names of groups above the names": ("house,house,place,sale\n" + CSV, "row 2 for the header"),
    "units below the names": (CSV.replace(LINES[0], f"{LINES[0]}\nm²,years,,k$"), "Skipped row 2"),
    "a labelled total": (CSV + TOTALS.format("Total"), "totals or averages at line 32"),
    "an unlabelled total": (CSV + TOTALS.format("All"), "totals or averages at line 32"),
    "a total and an average": (CSV + TOTALS.format("Total") + MEANS, "totals or averages at line 32"),
    "a label among numbers": (CSV + f"Total,,,{TABLE['price'].sum():.2f}\n", "totals or averages at line 32"),
    "a total above a note": (CSV + TOTALS.format("Sum") + "\nSource: a survey\n", "below the table, from line 34"),
    "decimal commas": (TABLE.to_csv(index=False, sep=";", decimal=","), "decimal comma"),
    "quoted decimal commas": (TABLE.to_csv(index=False, decimal=","), "decimal comma"),
    "decimal commas in one column": (rewritten("area", lambda x: str(x).replace(".", ",")), "'area' with a decimal"),
    "a currency sign": (rewritten("price", "${:.2f}".format), "'price' as the numbers beside the '$'"),
    "a currency sign behind": (rewritten("area", "{}\xa0€".format), "'area' as the numbers beside the '€'"),
    "percentages": (rewritten("age", "{}%".format), "'age' as the numbers beside the '%'"),
    "a unit": (rewritten("area", "{} m²".format), "'area' as the numbers beside the 'm²'"),
    "durations": (rewritten("area", lambda x: f"{int(x)}:{round(x % 1 * 60):02}:00"), "1:30 is 1.5"),
    "a target in capitals": (CSV.replace("price", "PRICE"), "'PRICE' for 'price'"),
}


@pytest.mark.parametrize("name", NOTED)
def test_the_clean_result_with_a_note(name, tmp_path):
    text, note = NOTED[name]
    (tmp_path / "homes.csv").write_bytes(text.encode())
    assert note in assert_clean(tmp_path / "homes.csv")


REFUSED = {
    "a stray word": (with_cell("age", 5, "unknown"), ["'age'", "'unknown' at line 7", "--missing"]),
    "one decimal comma": (with_cell("area", 0, "61,5"), ["'area'", "line 2", "--decimal"]),
    "a currency sign": (with_cell("price", 3, "$120.50"), ["'price'", "line 5", "currency"]),
    "two currencies": (rewritten("area", lambda x: f"€{x}" if x > 60 else f"${x}"), ["'area'", "one currency"]),
    "two units": (rewritten("area", lambda x: f"{x} kg" if x > 90 else f"{x} g"), ["'area'", "unit"]),
    "a detection limit": (with_cell("area", 4, "<40"), ["'area'", "'<40' at line 6"]),
    "a truth among numbers": (with_cell("area", 4, "TRUE"), ["'area'", "'TRUE' at line 6"]),
    "commas that nothing explains": (
        'x,price\n"1,250",3\n"2,500",5\n"7,125",4\n',
        ["two ways", "'1,250' at line 2", "--decimal", "--thousands"],
    ),
    "times of day": (rewritten("area", lambda x: f"{int(x) // 60}:{int(x) % 60:02} PM"), ["'area'", "time", "line 2"]),
    "infinity": (with_cell("area", 2, "inf"), ["'area'", "line 4"]),
    "dates in two spellings": (
        TABLE.assign(sold=np.resize(["3 Jan 2024", "Feb 5, 2024"], 30)).to_csv(index=False),
        ["'sold'", "date"],
    ),
    "totals of some columns": (
        CSV + f"{TABLE['area'].sum():.1f},7,Ash,{TABLE['price'].sum():.2f}\n",
        ["line 32", "--skip-footer 1", "--skip-footer 0"],
    ),
    "a last line cut short": (CSV + "50.5", ["line 32 has 1 field"]),
    "quotes that swallow rows": (
        TABLE.to_csv(index=False, sep="\t").replace("Birch", '"best ever', 1).replace("Cedar", 'size 5"', 4),
        ["line 3 opens a quote"],
    ),
    "a repeated header": (CSV + CSV, ["line 32", "header is repeated"]),
    "a short row": (CSV.replace(LINES[4], "50.5,Ash,100"), ["line 5 has 3 fields"]),
    "a long row": (CSV.replace(LINES[4], "50,5,3,Ash,100"), ["line 5 has 5 fields"]),
    "a long first row": (CSV.replace(LINES[1], "50,5,3,Ash,100,5"), ["line 2 has 6 fields"]),
    "an unclosed quote": (CSV.replace("Birch", '"Birch', 1), ["line 3"]),
    "two spellings": (with_cell("town", 0, "ash"), ["'Ash', 'ash'"]),
    "a full stop after one label": (with_cell("town", 0, "Ash."), ["'Ash', 'Ash.'", "--as-written town"]),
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


@pytest.mark.parametrize("mark", [".", "?", "#DIV/0!"])
def test_a_lone_mark_among_numbers_is_missing(mark, tmp_path):
    (tmp_path / "homes.csv").write_text(with_cell("area", 0, mark))
    assert "Dropped 1 row of 30 for missing values in 'area'" in assert_clean(tmp_path / "homes.csv", table=TABLE[1:])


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


LARGE = TABLE.assign(area=TABLE["area"] - 100, price=(TABLE["price"] * 20).round())


@pytest.mark.parametrize(("thousands", "decimal"), [(",", "."), (".", ","), ("\u202f", ","), ("'", ".")])
def test_other_columns_show_what_a_mark_means(thousands, decimal, tmp_path):
    prices = LARGE["price"].map("{:,.0f}".format).str.replace(",", thousands)
    LARGE.assign(price=prices).to_csv(tmp_path / "homes.csv", index=False, sep=";", decimal=decimal)
    assert "in 'price' as a mark between thousands" in assert_clean(tmp_path / "homes.csv", table=LARGE)


def test_flags_override_what_the_marks_suggest(tmp_path):
    LARGE.assign(price=LARGE["price"].map("{:,.0f}".format)).drop(columns="area").to_csv(
        tmp_path / "a.csv", index=False
    )
    table = LARGE.drop(columns="area")
    assert_clean(tmp_path / "a.csv", "--thousands", ",", table=table)
    assert_clean(tmp_path / "a.csv", "--decimal", ",", table=table.assign(price=table["price"] / 1000))


def test_points_that_nothing_explains_are_noted_among_semicolons(tmp_path):
    table = LARGE.drop(columns="area")
    table.assign(price=table["price"] / 1000).to_csv(tmp_path / "a.csv", index=False, sep=";", float_format="%.3f")
    assert "pass --thousands ." in assert_clean(tmp_path / "a.csv", table=table.assign(price=table["price"] / 1000))
    assert_clean(tmp_path / "a.csv", "--thousands", ".", table=table)


@pytest.mark.parametrize("negative", ["({})", "{}-", "−{}"])
def test_other_ways_to_write_a_minus(negative, tmp_path):
    table = LARGE.round(1)
    written = [negative.format(-x) if x < 0 else x for x in table["area"]]
    table.assign(area=written).to_csv(tmp_path / "homes.csv", index=False)
    assert_clean(tmp_path / "homes.csv", table=table)


@pytest.mark.parametrize(
    "levels",
    [
        ["<25", "25-40", ">40"],
        ["0", "1", "2", "3+"],
        ["10-12", "13-15", "16-18"],
        ["1. Never Married", "2. Married", "3. Widowed"],
        ["10 Decks", "2 Decks", "6 Decks"],
        ["25-", "35-", "45-"],
        ["never", "<1", "1", "2", "5+"],
        ["car", "truck", "van", "1", "2"],
        ["1st", "2nd", "3rd"],
        ["2010-11", "2011-12", "2012-13"],
        ["08:00", "12:00", "18:00"],
        ["good", "poor", "average"],
    ],
    ids=str,
)
def test_labels_are_not_faulty_numbers_or_dates(levels, tmp_path):
    table = TABLE.assign(town=np.resize(levels, 30))
    table.loc[29, ["area", "age", "price"]] = TABLE.mean(numeric_only=True).round()  # As an average would be.
    table.to_csv(tmp_path / "homes.csv", index=False)
    assert_clean(tmp_path / "homes.csv", table=table.astype({"town": "category"}))


def test_a_last_row_that_is_no_total_stays(tmp_path):
    for word, is_noted in (("average", False), ("Total", True)):
        table = TABLE.assign(town=[*TABLE["town"][:-1], word])
        table.to_csv(tmp_path / "homes.csv", index=False)
        assert ("Kept line 31" in assert_clean(tmp_path / "homes.csv", table=table)) == is_noted
    (tmp_path / "homes.csv").write_text(CSV + TOTALS.format("Total"))
    assert fitted_json(tmp_path / "homes.csv", "--target", "price", "--skip-footer", 0)["rows"] == 31


def test_a_name_in_another_case_must_match_one_column(tmp_path):
    TABLE.rename(columns={"price": "PRICE", "area": "Price"}).to_csv(tmp_path / "homes.csv", index=False)
    assert "no column 'price'" in run("fit", tmp_path / "homes.csv", "--target", "price", status=2).stderr


DAYS = pd.Timestamp("2021-01-31") + pd.to_timedelta(np.random.default_rng(0).permutation(30) * 37, "D")
DATED = TABLE.assign(sold=DAYS)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y"],
)
def test_dates_that_fit_one_order_are_a_trend(spelling, tmp_path):
    DATED.to_csv(tmp_path / "homes.csv", index=False, date_format=spelling)
    assert "counted in days since 2021-01-31" in assert_clean(tmp_path / "homes.csv", table=DATED)


@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"])
def test_dates_keep_their_times(spelling, tmp_path):
    table = TABLE.assign(sold=DAYS + pd.to_timedelta(TABLE["age"] * 23, "min"))
    table.to_csv(tmp_path / "homes.csv", index=False, date_format=spelling)
    assert_clean(tmp_path / "homes.csv", table=table)


def test_times_of_several_zones_are_converted(tmp_path):
    table = TABLE.assign(sold=DAYS.tz_localize("UTC"))
    table.assign(sold=table["sold"].dt.tz_convert("Europe/Berlin")).to_csv(tmp_path / "homes.csv", index=False)
    assert "to UTC" in assert_clean(tmp_path / "homes.csv", table=table)


def test_dates_that_fit_two_orders_need_their_format(tmp_path):
    path = tmp_path / "homes.csv"
    table = TABLE.assign(sold=pd.date_range("2020-01-01", periods=30, freq="MS"))
    table.to_csv(path, index=False, date_format="%d.%m.%Y")
    message = run("fit", path, "--target", "price", status=2).stderr
    assert "'01.02.2020' at line 3. Pass --date-format '%d.%m.%Y' or --date-format '%m.%d.%Y'" in message
    assert_clean(path, "--date-format", "%d.%m.%Y", table=table)
    assert "should hold dates" in run("fit", path, "--formula", "price ~ month(town)", status=2).stderr
    table.to_csv(path, index=False, date_format="%Y%m%d")
    assert_clean(path, "--date-format", "%Y%m%d", table=table)


def test_a_date_format_is_not_overruled_by_a_guess(tmp_path):
    DATED.to_csv(tmp_path / "homes.csv", index=False, date_format="%m/%d/%Y")
    message = run("fit", tmp_path / "homes.csv", "--target", "price", "--date-format", "%d/%m/%Y", status=2).stderr
    assert "should hold dates" in message


def test_years_of_two_digits_are_not_split_between_centuries(tmp_path):
    born = pd.date_range("1955-01-20", periods=30, freq="370D")
    TABLE.assign(born=born).to_csv(tmp_path / "homes.csv", index=False, date_format="%m/%d/%y")
    assert "century" in run("fit", tmp_path / "homes.csv", "--target", "price", status=2).stderr


def test_later_chunks_keep_the_first_order_of_day_and_month(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_CELLS", 500)
    table = homes(205).assign(sold=pd.date_range("2020-01-13", periods=205))  # The last five fit both orders.
    table.to_csv(tmp_path / "homes.csv", index=False, date_format="%d/%m/%Y")
    slope = fitted_json(tmp_path / "homes.csv", "--target", "price")["summary"]["sold"]["mean"]
    expected = TableRegressor().fit(table.assign(sold=np.arange(205)), "price").summary()
    assert_allclose(slope, expected.loc["sold", "mean"])


def test_the_columns_that_cost_most_rows_are_blamed(tmp_path):
    table = TABLE.assign(age=TABLE["age"][:10], area=TABLE["area"][1:])
    table.to_csv(tmp_path / "homes.csv", index=False)
    assert "Most rows are lost, mainly to 'age'," in assert_clean(tmp_path / "homes.csv", table=table)


def test_names_that_sometimes_repeat_are_noted(tmp_path):
    table = TABLE.assign(owner=[f"Owner {k % 23}" for k in range(30)])
    table.to_csv(tmp_path / "homes.csv", index=False)
    assert "'owner' has 23" in assert_clean(tmp_path / "homes.csv", table=table)


def test_a_total_is_found_in_a_chunk_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_CELLS", 400)
    table = homes(200)
    (tmp_path / "homes.csv").write_text(table.to_csv(index=False) + f",,Total,{table['price'].sum():.2f}\n")
    assert "totals or averages at line 202" in assert_clean(tmp_path / "homes.csv", table=table)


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


def test_a_table_with_no_predictor_gives_the_mean_alone(tmp_path):
    TABLE[["price"]].to_csv(tmp_path / "homes.csv", index_label="id")
    result = run("fit", tmp_path / "homes.csv", "--target", "price", "--method", "analytic", "--json")
    assert "mean alone" in result.stderr
    assert_allclose(json.loads(result.stdout)["summary"]["intercept"]["mean"], TABLE["price"].mean())
