"""Discriminative and generative models.

A discriminative model describes y given x. A generative model describes x and y together. With discrete data
both are tables of shares, and Bayes' theorem turns one into the other by dividing each row by its total.

That total is the same for every y in a row, so both tables make the same predictions. Regression, in the
lessons that follow, is discriminative: it never models where x comes from.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...analytic import most_probable
from ...models.plots.style import Figure

FORMULA = "P(y | x) = P(x, y) / P(x)\nwhere P(x) sums P(x, y) over y"

_DARK = 0.55
"""A cell with a larger share is too dark for black text."""


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 3.2))
    left, right = figure.subplots(1, 2)
    _table(left, example.conditional, "Discriminative: P(y | x), each row sums to 1")
    _table(right, example.joint, "Generative: P(x, y), all cells sum to 1")
    return figure


def _table(ax: Axes, table: pd.DataFrame, title: str) -> None:
    ax.imshow(table, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    predictions = most_probable(table)
    for (x, y), share in np.ndenumerate(table):
        text = f"{share:.2f}"
        if predictions[x] == y:
            text += "\nprediction"
        ax.text(y, x, text, ha="center", va="center", color="white" if share > _DARK else "black")
    ax.set(title=title, xlabel="y", ylabel="x", xticks=table.columns, yticks=table.index)
