"""How the prediction moves with one variable, on average over a table's rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...analytic.interface import Array
from ..tabular.effects import Effects
from ..tabular.estimator import TableRegressor
from ..tabular.variables import Kind, Variable
from .style import BLACK, Figure, legend_below, panels, plain, styled

MOST_CURVES = 8
"""As many as the palette has colours."""
_POINTS = 60
_SHOWN_QUANTILES = [0.1, 0.5, 0.9]
"""Of a number that ``by`` names."""
_MOST_LEVELS = 40
_MOST_IN_RUG = 500
_DODGE = 0.5
"""The width, in levels, over which the points of one level are spread."""

Blur = Callable[[Array], Array]
"""From a number's values in the rows, those that a figure may show."""


@styled()
def plot_effect(
    model: TableRegressor,
    table: Any,
    column: str,
    by: str | None = None,
    *,
    prob: float = 0.95,
    sample_weight: Any = None,
    figure: Any = None,
) -> Figure:
    """The average prediction over the table's rows, if all had each value of ``column``, with its interval.

    ``by`` gives a curve for each level of a second column, or for three quantiles of a number. A logged target is
    shown in its own units. What is not estimable is left out.
    """
    if not isinstance(model, TableRegressor):
        raise ValueError(f"plot_effect takes a fitted TableRegressor, not {type(model).__name__}. Wrap the estimator.")
    if by == column:
        raise ValueError(f"column and by are both {column!r}. Leave by out, or name another column.")
    return drawn(model.effects_over(table, sample_weight), column, by, prob, figure)


def drawn(effects: Effects, column: str, by: str | None, prob: float, figure: Any, blur: Blur = np.asarray) -> Figure:
    variable = effects.variable(column)
    grid = _grid(effects, variable, blur)
    curves: dict[str, dict[Variable, Any]] = {f"median and {100 * prob:g}% interval": {}}
    if by is not None:
        curves = _settings(effects, effects.variable(by), blur)
    target = effects.averages.encoding.target
    inverse = target.inverse if target else None

    lines = {
        label: effects.curve([{variable: value, **setting} for value in grid], prob).to_numpy().T
        for label, setting in curves.items()
    }
    if np.isnan(list(lines.values())).all():
        raise ValueError(
            f"No average prediction along {column!r} is estimable. Name a column that it varies with as by."
        )

    figure, (ax,) = panels(1, figure or Figure(figsize=(6.5, 3.8)))
    for k, (label, quantiles) in enumerate(lines.items()):
        lower, median, upper = inverse(quantiles) if inverse else quantiles
        if variable.kind is Kind.NUMBER:
            x = _on_axis(effects, variable, np.array(grid))
            ax.fill_between(x, lower, upper, color=f"C{k}", alpha=0.2, linewidth=0)
            ax.plot(x, median, color=f"C{k}", label=label)
        else:
            x = np.arange(len(grid)) + _DODGE * ((k + 0.5) / len(curves) - 0.5)
            ax.vlines(x, lower, upper, color=f"C{k}")
            ax.plot(x, median, "o", ms=4, color=f"C{k}", label=label)
    _mark_values(ax, effects, variable, grid, blur)
    name = "y" if target is None else target.columns[0] if inverse else target.label
    ax.set(xlabel=plain(column), ylabel=f"{'typical' if inverse else 'average'} {plain(name)}")
    legend_below(figure, [ax], 2)
    root: Figure = figure.get_figure(root=True)
    return root


def _grid(effects: Effects, variable: Variable, blur: Blur) -> list[Any]:
    if variable.kind is Kind.SWITCH:
        return [0.0, 1.0]
    values = effects.averages.values(variable)
    if variable.kind is Kind.NUMBER:
        return list(np.linspace(blur(values).min(), blur(values).max(), _POINTS))
    commonest = np.argsort(-np.bincount(values, minlength=len(variable.levels)), kind="stable")[:_MOST_LEVELS]
    return [variable.levels[place] for place in sorted(commonest)]


def _settings(effects: Effects, by: Variable, blur: Blur) -> dict[str, dict[Variable, Any]]:
    """By each curve's label, what it holds ``by`` at."""
    if by.kind is Kind.NUMBER:
        values = np.unique(np.quantile(blur(effects.averages.values(by)), _SHOWN_QUANTILES, method="nearest"))
        shown = _on_axis(effects, by, values)
        names = shown.astype("str") if isinstance(shown, pd.DatetimeIndex) else [f"{value:.6g}" for value in values]
    else:
        values = np.array(_grid(effects, by, blur), dtype=object)
        names = by.levels or ["0", "1"]
    if len(names) > MOST_CURVES:
        raise ValueError(f"{by.name!r} has over {MOST_CURVES} levels, too many to tell apart. Pass it as the column.")
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    return {f" {plain(by.name)} = {plain(name)}": {by: value} for name, value in zip(names, values, strict=True)}


def _on_axis(effects: Effects, variable: Variable, values: Array) -> Any:
    reader = effects.averages.encoding.reader
    return reader.clock.dates(values) if reader.clock and variable.name in reader.styles else values


def _mark_values(ax: Axes, effects: Effects, variable: Variable, grid: list[Any], blur: Blur) -> None:
    """Where a number's rows lie, or the names of the levels."""
    if variable.kind is Kind.NUMBER:
        values = np.quantile(blur(effects.averages.values(variable)), np.linspace(0, 1, _MOST_IN_RUG), method="nearest")
        x = _on_axis(effects, variable, np.unique(values))
        ax.plot(x, np.full(len(x), 0.015), "|", color=BLACK, alpha=0.4, ms=6, transform=ax.get_xaxis_transform())
        if isinstance(x, pd.DatetimeIndex):
            ax.tick_params(axis="x", labelrotation=30)
        return
    names = [plain(level if variable.kind is Kind.CATEGORY else int(level)) for level in grid]
    is_crowded = sum(map(len, names)) > 30
    ax.set_xticks(range(len(grid)), names, rotation=90 if is_crowded else 0)
    ax.set_xlim(-0.5, len(grid) - 0.5)
    if len(grid) < len(variable.levels):
        ax.set_title(f"The {len(grid)} commonest of {len(variable.levels)} levels")
