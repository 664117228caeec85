"""Numbers with the digits that their uncertainty warrants, and users' text kept as text."""

import math
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from ..analytic.interface import LeaveOneOut

RESTS = "rests on the prior"


def rounded(value: float, sd: float) -> str:
    """To the second significant digit of ``sd``."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else f"{value}"
    if not 0 < sd < math.inf:
        return f"{value:.12g}" if sd == 0 else f"{value:.3g}"
    place = math.floor(math.log10(sd)) - 1
    value = round(value, -place) + 0.0
    if -7 <= place <= 6:
        return f"{value:,.{max(0, -place)}f}"
    return f"{value:.{min(15, max(0, math.floor(math.log10(abs(value))) - place))}e}" if value else "0"


def with_interval(quantiles: Iterable[float], kind: str = "", unit: str = "") -> str:
    """Such as "1.2 (0.8 to 1.7)", from the lower limit, the median and the upper limit. A fixed value has none."""
    lower, median, upper = quantiles
    if not math.isfinite(median):
        return "infinite" if math.isinf(median) else "undefined"
    if math.isinf(upper):
        return f"{median:.3g}{unit} ({lower:.3g}{unit} to infinity)"
    if math.isclose(lower, upper):
        return three_digits(median) + unit
    low, middle, high = (rounded(value, (upper - lower) / 4) + unit for value in (lower, median, upper))
    return f"{middle} ({f'{kind} interval ' if kind else ''}{low} to {high})"


def three_digits(value: float) -> str:
    """With no exponent for the thousands that people write out."""
    return f"{float(f'{value:.3g}'):,.9g}"


def probability(value: float) -> str:
    return ">99.9%" if value > 0.999 else "<0.1%" if value < 0.001 else f"{value:.{0 if 0.1 < value < 0.9 else 1}%}"


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"


def share(value: float) -> str:
    """With more digits near 100%, where they tell models apart."""
    if not math.isfinite(value):
        return "an undefined share"
    return ">99.99%" if value > 0.9999 else f"{value:.{0 if value < 0.9 else 1 if value < 0.99 else 2}%}"


def in_words(names: Sequence[str], most: int = 8) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    if len(names) > most:
        return f"{', '.join(names[: most - 2])} and {len(names) - most + 2:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def unreliable_rows(loo: LeaveOneOut) -> str:
    return f"{counted(loo.unreliable.sum(), 'row')} on which the fit rests heavily"


def coefficient_table(
    summary: pd.DataFrame, prob: float, positive: Collection[str], held: Collection[str], unclaimed: Collection[str]
) -> pd.DataFrame:
    """An estimator's summary, as text.

    The rows that are ``positive`` by nature get no probability of it. Those ``held`` at a value get only that.
    The ``unclaimed`` get the mean that predictions use, and no interval or probability.
    """
    rows = {}
    for name, row in summary.iterrows():
        if name in held:
            rows[name] = [f"{row['mean']:.4g}", "held fixed", *[""] * 5]
            continue
        if pd.isna(row["median"]):
            rows[name] = ["not estimable", *[""] * 6]
            continue
        sd = min(row["sd"], (row["upper"] - row["lower"]) / 2) if row["sd"] >= 0 else (row["upper"] - row["lower"]) / 2
        sd = sd or row["sd"]  # An interval that lies within a spike has no width.
        effect = (
            ""
            if pd.isna(row["effect_per_sd"])
            else rounded(row["effect_per_sd"], sd * abs(row["effect_per_sd"] / (row["mean"] or 1.0)))
        )
        values = [rounded(row[column], sd) for column in ("mean", "sd", "lower", "median", "upper")]
        rows[name] = [*values, "" if name in positive else probability(row["prob_positive"]), effect]
        if name in unclaimed:
            rows[name] = [values[0], RESTS, *[""] * 4, effect]
    columns = ["mean", "sd", f"{50 * (1 - prob):.6g}%", "median", f"{50 * (1 + prob):.6g}%", "P(> 0)", "effect per sd"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    if "prob_included" in summary:
        table["P(included)"] = summary["prob_included"].map(probability, na_action="ignore").fillna("")
    return table


def with_ratios(cells: pd.DataFrame, table: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """A ``coefficient_table`` with any odds or rate ratios of the same rows, in the room of the median."""
    if name is None:
        return cells
    ratios = [
        "" if math.isnan(ratio) or sd == RESTS else "{} ({} to {})".format(*map(three_digits, (ratio, lower, upper)))
        for sd, (lower, ratio, upper) in zip(
            cells["sd"], table[["ratio_lower", "ratio", "ratio_upper"]].to_numpy(), strict=True
        )
    ]
    return cells.drop(columns="median").assign(**{name: ratios})


def percent_table(effects: pd.DataFrame) -> pd.Series:
    """Each effect in percent with its interval, as text."""
    cells = []
    for lower, median, upper in effects[["lower", "median", "upper"]].to_numpy():
        low, middle, high = (rounded(value, (upper - lower) / 4) for value in (lower, median, upper))
        cells.append("" if math.isnan(median) else f"{'+' * int(median > 0)}{middle}% ({low} to {high})")
    return pd.Series(cells, effects.index, dtype="str")


def subset_table(subsets: pd.DataFrame) -> pd.DataFrame:
    """An estimator's most probable subsets, as text."""
    names = [", ".join(included) or "(none)" for included in subsets["included"]]
    return pd.DataFrame({"probability": subsets["probability"].map(probability).to_numpy()}, index=names)


def printable(text: object) -> str:
    """Control characters, which could steer a terminal, spelled out. Line breaks stay."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in str(text))


def spreadsheet_safe(cells: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers stay as they are."""
    text = cells.astype("str")
    risky = text.str.match(r"\s*[=+\-@]|[\t\r]") & pd.to_numeric(text, errors="coerce").isna()
    return text.mask(risky, "'" + text)
