"""How a DataFrame's categories, booleans and dates are read, and how the encoding is kept."""

import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning
from bayestwin.models import TableRegressor, load, save
from bayestwin.models.tabular import format_1, format_2
from bayestwin.models.tabular.encoding import Encoding
from support import homes

pytestmark = pytest.mark.filterwarnings("error::bayestwin.analytic.BayestwinWarning")

TABLE = homes()
EMPTY_FIRST = TABLE.astype({"town": pd.CategoricalDtype(["Alder", "Ash", "Birch", "Cedar"])})
GARDEN = np.resize([True, False, False, True, True], 60)
DAYS = pd.Series(pd.date_range("2021-03-01", periods=60, freq="5D"))


@contextmanager
def noted(text):
    """Among any other warnings."""
    with pytest.warns(BayestwinWarning) as caught:
        yield
    assert any(text in str(warning.message) for warning in caught)


def encoding_of(table, formula=None, **options):
    model = TableRegressor(formula=formula)
    model.learn_encoding(table, "price", **options)
    return model.encoding_


def test_the_baseline_is_the_first_level_with_rows():
    with noted("'Alder', has no rows, so 'Ash' is the baseline"):
        model = TableRegressor(formula="price ~ area + town").fit(EMPTY_FIRST)
    expected = smf.ols("price ~ area + town", TABLE).fit()
    birch = model.summary().loc["town[T.Birch]"]
    assert abs(birch["mean"] - expected.params["town[T.Birch]"]) < expected.bse["town[T.Birch]"] / 2
    assert_allclose(birch["sd"], expected.bse["town[T.Birch]"], rtol=0.05)
    assert model.encoding_.levels["town"] == ["Ash", "Alder", "Birch", "Cedar"]


@pytest.mark.parametrize(
    ("table", "weights"),
    [
        (TABLE, TABLE["town"] != "Ash"),
        (TABLE.assign(area=TABLE["area"].mask(TABLE["town"] == "Ash")).astype({"town": "category"}), None),
    ],
    ids=["no weight", "incomplete"],
)
def test_rows_that_do_not_count_make_no_baseline(table, weights):
    with noted("so 'Birch' is the baseline"):
        TableRegressor().fit(table, "price", weights)


def test_a_first_batch_keeps_its_empty_baseline():
    with pytest.warns(BayestwinWarning, match="'Alder', has no rows.*unless later rows bring it"):
        model = TableRegressor().partial_fit(EMPTY_FIRST, "price")
    assert model.encoding_.levels["town"][0] == "Alder"


def test_an_empty_level_under_sum_contrasts_is_pointed_out():
    with noted("has no rows of 'Alder'"):
        TableRegressor(formula="price ~ C(town, Sum)").fit(EMPTY_FIRST)


def test_a_sample_may_miss_a_rare_baseline():
    encoding = encoding_of(EMPTY_FIRST)
    assert encoding.levels["town"][0] == "Alder"
    assert encoding.notes == []


@pytest.mark.parametrize("formula", [None, "price ~ area + town", "price ~ area + C(town)"])
def test_a_baseline_can_be_given_by_column(formula):
    matrix = encoding_of(TABLE, formula, baselines={"town": "Birch"}).matrix(TABLE)
    assert_allclose(matrix.filter(like="town"), pd.get_dummies(TABLE["town"])[["Ash", "Cedar"]])


@pytest.mark.parametrize(
    ("formula", "baselines", "message"),
    [
        (None, {"town": "Elm"}, "'Elm' is not a level of 'town'"),
        (None, {"area": 50}, "the model's categories are 'town'"),
        ("price ~ C(town, Sum)", {"town": "Ash"}, "Remove the baseline, or Sum"),
        ("price ~ C(town, Treatment('Cedar'))", {"town": "Ash"}, "two baselines"),
    ],
)
def test_a_faulty_baseline_is_named(formula, baselines, message):
    with pytest.raises(ValueError, match=message):
        encoding_of(TABLE, formula, baselines=baselines)


def test_a_column_of_names_is_pointed_out():
    table = TABLE.assign(street=[f"Street {k % 45}" for k in range(60)])
    with pytest.warns(BayestwinWarning, match="'street' has 45 categories in 60 rows, like a column of names"):
        TableRegressor().fit(table, "price")
    assert encoding_of(table, "price ~ C(street)").notes == []
    assert encoding_of(pd.concat([table] * 3)).notes == []


def test_unseen_marks_the_cells_of_new_levels():
    encoding = encoding_of(TABLE.assign(rooms=np.resize([1, 2], 60)), "price ~ area * town + C(rooms)")
    new = pd.DataFrame({"town": ["Ash", "Elm", None], "rooms": [7.0, 2.0, 1.0]}, index=[5, 6, 7])
    expected = pd.DataFrame({"town": [False, True, False], "rooms": [True, False, False]}, index=[5, 6, 7])
    assert_frame_equal(encoding.unseen(new), expected)


SPELLINGS = [(False, True), (0, 1), (0.0, 1.0), ("FALSE", "TRUE"), ("no", "Yes"), ("N", "Y"), ("F", "T")]


@pytest.mark.parametrize("formula", ["price ~ garden", "price ~ C(garden)"])
@pytest.mark.parametrize("trained", SPELLINGS, ids=str)
def test_a_boolean_may_be_spelled_another_way(formula, trained):
    table = TABLE.assign(garden=np.where(GARDEN, trained[1], trained[0]))
    model = TableRegressor(AnalyticRegressor("flat"), formula).fit(table)
    means = TABLE["price"].groupby(GARDEN).mean()
    for spelling in SPELLINGS:
        assert_allclose(model.predict(pd.DataFrame({"garden": spelling})), means)


@pytest.mark.parametrize(("trained", "new"), [((0, 1), ["F", "M"]), (("F", "M"), [False]), (("N", "T"), ["F"])])
def test_letters_that_only_look_like_booleans_are_not_matched(trained, new):
    encoding = encoding_of(TABLE.assign(code=np.resize(trained, 60)), "price ~ C(code)")
    assert encoding.unseen(pd.DataFrame({"code": new}))["code"].all()


def test_words_are_not_read_into_a_column_of_other_numbers():
    with pytest.raises(ValueError, match="'age' must hold numbers"):
        TableRegressor(formula="price ~ age").fit(TABLE).predict(pd.DataFrame({"age": ["yes", "no"]}))


def test_counts_with_an_open_bracket_are_categories():
    encoding = encoding_of(TABLE.assign(children=np.resize(["0", "1", "2", "3+"], 60)))
    assert encoding.levels["children"] == ["0", "1", "2", "3+"]


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.dt.tz_localize("UTC"),
        DAYS.astype("datetime64[s]"),
        *(DAYS.dt.strftime(text) for text in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d")),
    ],
    ids=lambda column: f"{column.dtype} {column[3]}",
)
def test_dates_are_a_trend_in_stated_units(column):
    table = TABLE.assign(sold=column)
    with noted("'sold' are counted in days since 2021-03-01"):
        model = TableRegressor().fit(table, "price")
    assert model.encoding_.dates == ["sold"]
    assert_allclose(model.transform(table)["sold"], 5 * np.arange(60))
    assert_allclose(model.transform(table[7:8])["sold"], 35)  # 05/04/2021 keeps the order of day and month.


@pytest.mark.parametrize(("step", "unit", "units"), [("30min", "hours", 0.5), ("1461D", "years", 4)])
def test_the_unit_suits_the_span(step, unit, units):
    table = TABLE.assign(sold=pd.date_range("1700-01-01", periods=60, freq=step))
    encoding = encoding_of(table)
    assert encoding.notes == [f"The dates in 'sold' are counted in {unit} since 1700-01-01."]
    assert_allclose(encoding.matrix(table)["sold"], units * np.arange(60))


@pytest.mark.parametrize("new", ["05/04/2021", "2021-04-05", pd.Timestamp("2021-04-05")])
def test_new_dates_may_come_in_any_form_that_has_one_meaning(new):
    encoding = encoding_of(TABLE.assign(sold=DAYS.dt.strftime("%d/%m/%Y")), "price ~ sold")
    assert encoding.matrix(pd.DataFrame({"sold": [new]})).squeeze() == 35


def test_an_order_that_the_fitted_dates_left_open_is_not_guessed():
    encoding = encoding_of(TABLE.assign(sold=np.resize(["01/01/2020", "01/01/2021"], 60)), "price ~ sold")
    assert encoding.matrix(pd.DataFrame({"sold": ["01/13/2020"]})).squeeze() == 12
    with pytest.raises(ValueError, match="two orders"):
        encoding.matrix(pd.DataFrame({"sold": ["01/02/2020"]}))


def test_text_is_read_under_an_index_that_repeats():
    table = TABLE.assign(sold=DAYS.dt.strftime("%d/%m/%Y"), size=np.resize(["0", "1", "2+"], 60)).set_axis([0, 1] * 30)
    assert_allclose(encoding_of(table).matrix(table)["sold"], 5 * np.arange(60))


@pytest.mark.parametrize(
    ("spelling", "zone", "new"),
    [("%m/%d/%Y %H:%M", None, "03/02/2021 07:00"), ("ISO8601", "UTC+05:00", "2021-03-02T07:00+05:00")],
)
def test_the_dates_of_format_2_keep_their_spelling_and_zone(spelling, zone, new):
    stored = encoding_of(TABLE.assign(sold=DAYS), "price ~ month(sold) + hour(sold)").to_json()
    encoding = Encoding.from_json(stored | {"dates": {"sold": {"spelling": spelling, "zone": zone}}})
    assert list(encoding.matrix(pd.DataFrame({"sold": [new]})).squeeze()) == [3, 7]


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (["100000", "1e+05"], ["100000", "1e+05"]),
        (["0.5", "1.2000000476837158"], np.float32([0.5, 1.2])),
    ],
)
def test_a_saved_grouping_keeps_levels_that_a_new_fit_would_respell(levels, cells):
    stored = encoding_of(TABLE, "price ~ area + (1 | town)").to_json()
    stored["groups"][0]["levels"] = levels
    assert list(Encoding.from_json(stored).groups[0].numbers(pd.DataFrame({"town": cells}))) == [0, 1]


def test_a_saved_category_keeps_levels_that_a_new_fit_would_respell():
    stored = encoding_of(TABLE, "price ~ town").to_json() | {"levels": {"town": ["1", "1.0", "1.20000004768372"]}}
    matrix = Encoding.from_json(stored).matrix
    assert_allclose(matrix(pd.DataFrame({"town": ["1", "1.0"]})), [[0, 0], [1, 0]])
    assert_allclose(matrix(pd.DataFrame({"town": np.float32([1.2])})), [[0, 1]])


def test_a_difference_of_dates_is_a_duration():
    table = TABLE.assign(listed=DAYS, sold=DAYS + pd.to_timedelta(TABLE["age"], unit="D"))
    assert_allclose(encoding_of(table, "price ~ I(sold - listed)").matrix(table).squeeze(), TABLE["age"])


def test_parts_of_a_date():
    table = TABLE.assign(sold=pd.date_range("2021-03-01", periods=60, freq="217h", tz="Europe/Paris"))
    encoding = encoding_of(table, "price ~ year(sold) + month(sold) + weekday(sold) + hour(sold)")
    expected = [[t.tm_year, t.tm_mon, t.tm_wday, t.tm_hour] for t in map(pd.Timestamp.timetuple, table["sold"])]
    assert_allclose(encoding.matrix(table), expected)
    assert any("write C(month(sold))" in note for note in encoding.notes)
    assert all(expression.reads_dates for expression in encoding.expressions)


def test_a_part_of_a_date_can_be_a_category():
    table = TABLE.assign(sold=DAYS)
    model = TableRegressor(AnalyticRegressor("flat"), "price ~ C(month(sold))").fit(table)
    assert list(model.transform(table)) == [f"C(month(sold))[T.{month}]" for month in range(4, 13)]
    assert_allclose(model.predict(table), TABLE["price"].groupby(DAYS.dt.month).transform("mean"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.resize(["01/02/2021", "03/04/2021"], 60), "two orders.*pandas.to_datetime and the format .%d/%m/%Y. or"),
        ([*DAYS[:59].astype(str), "soon"], "'soon' at row 59 cannot be read"),
        ([*DAYS[:59].astype(str), "2021-02-30"], "'2021-02-30' at row 59 cannot be read"),
    ],
)
def test_doubtful_dates_are_refused(column, message):
    with pytest.raises(ValueError, match=message):
        TableRegressor().fit(TABLE.assign(sold=column), "price")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (DAYS.dt.tz_localize("Asia/Tokyo"), "has the time zone Asia/Tokyo"),
        (np.arange(60), "must hold dates, not numbers"),
        (DAYS.mask(DAYS.index == 2), "not a finite number at row 2"),
    ],
)
def test_new_rows_need_dates_like_the_fitted_ones(column, message):
    with pytest.raises(ValueError, match=message):
        encoding_of(TABLE.assign(sold=DAYS)).matrix(TABLE.assign(sold=column))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["Ash", "Birch", "Cedar"])], ids=str)
def test_polars_frames_give_the_same_fit(kind):
    table = TABLE.assign(sold=DAYS, garden=GARDEN)[::-1]
    frame = pl.from_pandas(table).cast({"town": kind, "sold": pl.Date})
    with noted("counted in days"):
        expected = TableRegressor().fit(table, "price")
        model = TableRegressor().fit(frame.drop("price"), frame["price"])
    assert_frame_equal(model.summary(), expected.summary())
    assert_allclose(model.score(frame, frame["price"]), expected.score(table))


@pytest.mark.parametrize("X", [TABLE.to_numpy(), pl.LazyFrame({"area": [1.0]})], ids=["array", "lazy"])
def test_other_tables_are_named(X):
    with pytest.raises(ValueError, match=r"must be a pandas or polars DataFrame, not (numpy's ndarray|polars's Lazy)"):
        TableRegressor().fit(X, "price")


def test_a_saved_model_keeps_all_that_was_learned(tmp_path):
    table = TABLE.assign(sold=DAYS.dt.strftime("%d/%m/%Y"), garden=GARDEN)
    formula = "log(price) ~ sold * C(town, Sum) + C(weekday(sold)) + poly(age, 2) + garden + offset(log(area))"
    with noted("counted in days"):
        model = TableRegressor(formula=formula).fit(table)
    save(model, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert loaded.encoding_ == model.encoding_
    assert_allclose(loaded.predict(table[7:8].assign(garden="no")), model.predict(table[7:8]))


def test_an_encoding_of_format_1_keeps_its_meaning():
    x = {"label": "x", "source": "_0", "columns": ["x"], "reduced": False}
    poly = {"label": "poly(z, 1)", "source": "poly(_0, 1)", "columns": ["z"], "reduced": False}
    day = {"label": "day", "source": "_0", "columns": ["day"], "reduced": True}
    stored = {
        "blocks": [[x], [poly], [x, day]],
        "levels": {"day": ["2020-01-01", "2020-01-02"]},
        "target": None,
        "weight": None,
        "state": {"poly(_0, 1) of ('z',)": {"alpha": {"0": 2.0}, "norms2": {"1": 16.0, "0": 4.0}}},
    }
    encoding = Encoding.from_json(json.loads(json.dumps(format_2.upgraded(format_1.upgraded(stored)))))
    matrix = encoding.matrix(pd.DataFrame({"x": [3.0], "z": [10.0], "day": ["2020-01-02"]}))
    assert matrix.iloc[0].to_dict() == {"x": 3, "poly(z, 1)[1]": 2, "x:day[T.2020-01-02]": 3}
    assert encoding.lower_terms() == {}
