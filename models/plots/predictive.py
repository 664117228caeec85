"""The predictive band, from both twins."""

from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import dense, interval_levels
from ..state import Sampled
from ..tabular.estimator import TableRegressor, unwrapped
from ..tabular.frames import as_frame, require_columns
from .parameters import curved
from .style import BLACK, SKY, VERMILION, Figure, legend_below, panels, plain, styled


@styled()
def plot_predictive(
    model: Any, X: Any, *, x: Any = None, data: Any = None, noise: bool = True, figure: Any = None
) -> Figure:
    """A new observation's median, 68% and 95% bands at the rows of X: analytic as lines, sampled as shading.

    ``x`` places each row on the horizontal axis: a column's name, or a value per row. By default that is the only
    column of X that varies, or else the row's predicted value. ``data`` is an (x, y) pair of points to show, or a
    table that holds x's column and the target. ``noise=False`` is for the line, and ``figure`` a figure to draw on.
    """
    estimator = unwrapped(model)
    fitted = estimator.state_
    rows = dense(estimator.new_rows(model.transform(X) if isinstance(model, TableRegressor) else X))
    offset = model.encoding_.offset(as_frame(X)) if isinstance(model, TableRegressor) else 0.0
    levels = np.concatenate([[0.5], interval_levels(0.68), interval_levels(0.95)])[:, None]
    lines = (fitted.solution if fitted.has_twin else fitted.posterior).predictive(rows, noise).ppf(levels) + offset
    varying = np.flatnonzero((np.ptp(rows[:, : fitted.data.width], axis=0) > 0) & ~curved(fitted))
    if isinstance(data, pd.DataFrame):
        data = _points(model, data, x)
    if isinstance(x, str):
        x = _column(X, x)
    label = getattr(x, "name", None) or "x"
    if x is None and len(varying) == 1:
        x, label = rows[:, varying[0]], estimator.feature_names()[varying[0]]
    elif x is None:
        x, label = lines[0], "predicted y"
    if np.shape(x) != (len(rows),):
        raise ValueError(f"x has shape {np.shape(x)}, but X has {len(rows)} rows. Pass one position per row.")
    order = np.argsort(np.asarray(x))
    x = np.asarray(x)[order]
    lines = lines[:, order]

    figure, (ax,) = panels(1, figure or Figure(figsize=(7, 4.2)))
    if isinstance(fitted, Sampled):
        sampled = (fitted.posterior.predictive(rows, noise).ppf(levels) + offset)[:, order]
        ax.fill_between(x, *sampled[3:], color=SKY, alpha=0.3, linewidth=0, label="MCMC 95%")
        ax.fill_between(x, *sampled[1:3], color=SKY, alpha=0.7, linewidth=0, label="MCMC 68%")
    source = "analytic" if fitted.has_twin else "MCMC"
    for limits, style, name in ((lines[:1], "-", "median"), (lines[1:3], "--", "68%"), (lines[3:], ":", "95%")):
        ax.plot(x, limits.T, style, color=VERMILION, linewidth=1.3)[0].set_label(f"{source} {name}")
    if data is not None:
        ax.plot(*data, ".", color=BLACK, markersize=3, alpha=0.6, label="data", rasterized=True)
    target = model.encoding_.target if isinstance(model, TableRegressor) else None
    ax.set(xlabel=plain(label), ylabel=plain(target.label) if target else "y")
    legend_below(figure, [ax], 3)
    root: Figure = figure.get_figure(root=True)
    return root


def _column(table: Any, name: str) -> pd.Series:
    frame = as_frame(table)
    require_columns(frame, [name])
    return frame[name]


def _points(model: Any, table: pd.DataFrame, x: Any) -> tuple[Any, Any]:
    if not isinstance(x, str) or not isinstance(model, TableRegressor):
        raise ValueError(
            "data can be a table only for a TableRegressor, with x as a column's name. Pass an (x, y) pair."
        )
    return _column(table, x), model.target_values(table)
