"""A check's comparisons against their limits."""

import numpy as np

from ..checks.report import CheckReport
from .style import BLACK, BLUE, VERMILION, Figure, legend_below, plain, styled

_FARTHEST = 3.0


@styled()
def plot_check(report: CheckReport) -> Figure:
    """A point per comparison, as a share of its limit, in a row for each kind. The worst failures are named."""
    table = report.table.assign(share=report.table["score"] / report.table["limit"])
    rhat = table["statistic"] == "R-hat"
    table.loc[rhat, "share"] = (table["score"] - 1) / (table["limit"] - 1)
    table["share"] = table["share"].clip(0, _FARTHEST)
    table["kind"] = table["part"] + ": " + table["statistic"].str.replace("^(lower|upper) tail", "tails", regex=True)
    kinds = list(dict.fromkeys(table["kind"]))
    table["place"] = table["kind"].map(kinds.index) + 0.5 * ((np.arange(len(table)) * 0.618) % 1 - 0.5)

    figure = Figure(figsize=(8, 1.5 + 0.3 * len(kinds)))
    ax = figure.add_subplot()
    for rows, marker, colour, label in (
        (table[table["passed"]], ".", BLUE, "agrees"),
        (table[~table["passed"]], "x", VERMILION, "is off"),
    ):
        if len(rows):
            ax.plot(
                rows["share"],
                rows["place"],
                marker,
                color=colour,
                ms=5,
                alpha=0.7,
                label=label,
                rasterized=len(rows) > 500,
            )
    worst = table[~table["passed"]].sort_values("score").groupby("kind").tail(1)
    for row in worst.itertuples():
        ax.text(
            1.01,
            kinds.index(row.kind),
            plain(row.quantity),
            transform=ax.get_yaxis_transform(),
            va="center",
            fontsize=8,
        )
    ax.axvline(1, color=BLACK, linestyle="--", linewidth=1, label="limit")
    ax.set_yticks(range(len(kinds)), kinds)
    ax.set(
        xlim=(-0.03, max(1.15, table["share"].max() + 0.1)),
        ylim=(len(kinds) - 0.5, -0.5),
        title=f"Check: {report.verdict}",
    )
    ax.set_xlabel(
        "error as a share of its limit" + f" (cut off at {_FARTHEST:g})" * bool(table["share"].max() == _FARTHEST)
    )
    legend_below(figure, [ax])
    return figure
