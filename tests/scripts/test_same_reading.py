"""The command on a CSV file, and TableRegressor on ``pd.read_csv`` of it: the same fit, or a refusal with the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import TableRegressor
from support import fitted_json, homes, run, summary_of

pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")

TABLE = homes(48)[["area", "price"]]
MONTHS = pd.date_range("2020-01-01", periods=24, freq="MS")
DAYS = pd.date_range("2021-01-31 09:30", periods=48, freq="331h")
AMOUNTS = np.linspace(900.5, 4100.5, 48).round(1)
SLOPE = ["x"]


def with_x(cells):
    return TABLE.assign(x=np.resize(np.array(cells, dtype=object), len(TABLE)))


def levels(*names, of="x"):
    return [f"{of}[T.{name}]" for name in names]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


def common_terms(path, formula="price ~ ."):
    """The names of the parameters beside the intercept, area and noise, once both fits have proved the same."""
    expected = TableRegressor(formula=formula).fit(pd.read_csv(path)).summary()
    found = summary_of(fitted_json(path, "--formula", formula))
    assert list(found.index) == list(expected.index)
    assert_allclose(found, expected, rtol=1e-7, atol=1e-12)
    return list(found.index.drop(["intercept", "area", "noise_sd"], errors="ignore"))


COLUMNS = {
    "year-month": (MONTHS.strftime("%Y-%m"), SLOPE),
    "Month year": (MONTHS.strftime("%b %Y"), SLOPE),
    "month/year": (MONTHS.strftime("%m/%Y"), SLOPE),
    "years of two digits": (DAYS.strftime("%m/%d/%y"), SLOPE),
    "Stata's days": (DAYS.strftime("%d%b%Y"), SLOPE),
    "weekdays": (DAYS.strftime("%A, %B %d, %Y"), SLOPE),
    "twelve hours": (DAYS.strftime("%d.%m.%Y %I:%M %p"), SLOPE),
    "summer time": (DAYS.tz_localize("UTC").tz_convert("Europe/Berlin").astype(str), SLOPE),
    "dates with a gap": ([None, *DAYS[1:].strftime("%d/%m/%Y")], SLOPE),
    "seasons": (["2010-11", "2011-12", "2012-13"], levels("2011-12", "2012-13")),
    "quarters": (["2020Q1", "2020Q2"], levels("2020Q2")),
    "ranges": (["<25", "25-40", ">40"], levels("<25", ">40")),
    "counts with an open end": (["0", "1", "2", "up to 5"], levels("1", "2", "up to 5")),
    "counts with a word and a range": (["0", "1", "2", "3", "5+", "never"], levels("1", "2", "3", "5+", "never")),
    "a few times of day": (["08:00", "12:00"], levels("12:00")),
    "numbered labels": (["2 Decks", "10 Decks"], levels("2 Decks")),
    "padded labels": (["a", " a", "b "], levels("b")),
    "booleans with a gap": (["TRUE", "FALSE", "FALSE", None], SLOPE),
    "padded booleans": ([" TRUE", " FALSE"], SLOPE),
    "yes and no": (["yes", "no"], levels("yes")),
    "names": ([f"Owner {k}" for k in range(48)], []),
    "ticket numbers": ([f"{k}" if k % 3 else f"PC/{k}" for k in range(100, 148)], []),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_gives_one_fit(name, path):
    cells, terms = COLUMNS[name]
    with_x(cells).to_csv(path, index=False)
    assert common_terms(path) == terms


@pytest.mark.parametrize(
    ("cells", "right", "terms"),
    [
        (["10", "2", "2.0", "1.5"], "C(x)", levels("2", "10", of="C(x)")),
        (["100000", "1e+05", "99999"], "C(x)", levels("100000", of="C(x)")),
        (["4000123412340001", "4000123412340002", None], "C(x)", levels("4000123412340002", of="C(x)")),
        (DAYS.strftime("%Y-%m-%d %H:%M+05:00"), "hour(x)", ["hour(x)"]),
        (MONTHS.strftime("%Y-%m"), "year(x)", ["year(x)"]),
    ],
    ids=["3.0", "1e+05", "long numbers", "a time zone", "months"],
)
def test_a_term_gives_one_fit(cells, right, terms, path):
    with_x(cells).to_csv(path, index=False)
    assert common_terms(path, f"price ~ {right}") == terms


@pytest.mark.parametrize("index", [DAYS, np.arange(48) % 24, ["a", "b"] * 24], ids=["dates", "repeats", "labels"])
def test_an_index_with_no_heading_is_left_out(index, path):
    TABLE.set_axis(index).to_csv(path)
    assert common_terms(path) == []


def test_names_are_left_out_of_a_small_table(path):
    with_x(list("abcdefghijkl"))[:12].to_csv(path, index=False)
    assert common_terms(path) == []
    assert "x" in TableRegressor().partial_fit(pd.read_csv(path), "price").feature_names_in_


def test_an_incomplete_row_still_shows_what_a_column_holds(path):
    table = with_x(["2010-11", "2011-12"])
    table.loc[0, ["area", "x"]] = np.nan, "2012-13"
    table.to_csv(path, index=False)
    assert common_terms(path) == levels("2011-12")


def test_rows_of_weight_zero_place_no_knot(path):
    with_x(DAYS.astype(str)).assign(w=(TABLE["area"] < 120) & (TABLE.index > 3)).astype({"w": int}).to_csv(path)
    formula = "price ~ bs(area, df=4) + x"
    with_weights = TableRegressor(AnalyticRegressor(weight_kind="counts"), formula)
    expected = with_weights.fit(pd.read_csv(path), sample_weight="w").summary()
    found = fitted_json(path, "--formula", formula, "--weight", "w", "--weight-kind", "counts")
    assert_allclose(summary_of(found), expected, rtol=1e-7, atol=1e-12)


ONLY_IN_A_FILE = {
    "a currency": (with_x([f"${x}" for x in AMOUNTS]), r"mostly numbers, but holds the text '\$900.5'"),
    "a few percentages": (with_x(["5%", "10%", "20%"]), "mostly numbers, but holds the text '5%'"),
    "decimal commas": (with_x(["0,5", "1,5", "2,5"]), "'0,5'.*read_csv's decimal"),
    "thousands": (with_x([f"{x:,}" for x in AMOUNTS]), "read_csv's decimal, thousands"),
    "a unit": (with_x([f"{x} kg" for x in AMOUNTS]), "holds the text '900.5 kg'"),
    "durations": (with_x([f"2:{k:02}:10" for k in range(48)]), "holds the text '2:00:10'"),
    "a mark for no number": (with_x(["0", "1", "?"]), r"holds the text '\?'.*na_values"),
    "a blank label": (with_x(["a", "b", "b", " "]), "the label ' ' at row 3.*missing value"),
    "a padded NA": (with_x([" a", " b", " b", " NA"]), "the label ' NA' at row 3.*missing value"),
    "an average": (
        pd.concat([with_x(["a", "b"]), TABLE.mean().to_frame().T.assign(x="Average")]),
        "'Average', at row 48, holds the means",
    ),
    "a total and an average": (
        pd.concat([with_x(["a", "b"]), TABLE.agg(["sum", "mean"]).assign(x=["Total", "Mean"])]),
        "'Mean', at row 49, holds the means",
    ),
}


@pytest.mark.parametrize("name", ONLY_IN_A_FILE)
def test_python_refuses_what_only_the_command_repairs(name, path):
    table, message = ONLY_IN_A_FILE[name]
    table.to_csv(path, index=False)
    assert list(fitted_json(path, "--target", "price")["summary"])[2:-1] in (SLOPE, levels("b"))
    with pytest.raises(ValueError, match=message):
        TableRegressor().fit(pd.read_csv(path), "price")


def test_python_refuses_long_numbers_that_pandas_has_merged(path):
    with_x(["90071992547409921", "90071992547409922", None]).to_csv(path, index=False)
    assert "C(x)[T.90071992547409922]" in fitted_json(path, "--formula", "price ~ C(x)")["summary"]
    with pytest.raises(ValueError, match="too large to tell its levels apart"):
        TableRegressor(formula="price ~ C(x)").fit(pd.read_csv(path))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/21", "03/04/21"], "can be read in two orders"),
        (pd.date_range("1955-01-20", periods=48, freq="370D").strftime("%m/%d/%y"), "century is unclear"),
        ([*DAYS[:47].astype(str), "soon"], "cannot be read as one"),
        ([*AMOUNTS[:47], "<5"], "'<5'"),
        (["Ash", "ash", "Birch"], "differ only in case"),
    ],
    ids=["order", "century", "a stray word", "a detection limit", "case"],
)
def test_both_refuse(cells, message, path):
    with_x(cells).to_csv(path, index=False)
    assert message in run("fit", path, "--target", "price", status=2).stderr
    with pytest.raises(ValueError, match=message):
        TableRegressor().fit(pd.read_csv(path), "price")
