"""The curve of a smooth, for the report."""

import numpy as np
import pandas as pd

from ...analytic.interface import Array, interval_levels
from ..tabular.estimator import TableRegressor
from ..tabular.expression import Expression
from .style import BLUE, GREY, SKY, Figure, legend_below, plain, styled

_POINTS = 150


@styled()
def plot_smooth(
    model: TableRegressor, smooth: Expression, prob: float, residuals: tuple[pd.DataFrame, Array] | None = None
) -> Figure:
    """The straight and the curved part together, less their mean over the rows.

    ``residuals`` are the means of groups of encoded rows, and of what the whole model leaves of their y. They are
    drawn about the curve, which then ends where they do, and so gives away no row's value.
    """
    fitted = model.estimator_.state_
    regression = fitted.regression
    x = model.encoding_.straight_part(smooth)
    ends = None if residuals is None else (residuals[0][x].min(), residuals[0][x].max())
    grid = model.encoding_.along(smooth, _POINTS, ends)
    places = pd.Index(model.encoding_.features).get_indexer(grid.columns)
    mean = fitted.data.mean[places]
    factors = np.zeros((_POINTS, regression.coefficient_count))
    factors[:, places + regression.model.intercept] = grid - mean
    low, high = interval_levels(prob)
    lower, median, upper = fitted.posterior.linear(regression.contrasts(factors)).ppf([[low], [0.5], [high]])

    figure = Figure(figsize=(7, 3.8))
    ax = figure.add_subplot()
    if residuals is not None:
        X, errors = residuals
        heights = (X[grid.columns] - mean) @ model.coef_[places] + errors
        label = "a group of rows, less the other terms"
        ax.plot(X[x], heights, ".", color=GREY, ms=5, zorder=0, label=label)
    ax.fill_between(grid[x], lower, upper, color=SKY, alpha=0.5, linewidth=0, label=f"{100 * prob:g}% interval")
    ax.plot(grid[x], median, color=BLUE, label="median")
    target = model.encoding_.target
    ax.set(xlabel=_with_unit(model, x), ylabel=f"added to {plain(target.label) if target else 'y'}")
    legend_below(figure, [ax])
    return figure


def _with_unit(model: TableRegressor, name: str) -> str:
    clock = model.encoding_.reader.clock
    if clock is None or name not in model.encoding_.dates:
        return plain(name)
    return f"{plain(name)}, in {clock.unit} since {clock.origin}"
