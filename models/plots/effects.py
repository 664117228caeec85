"""How the prediction moves with one variable, on average over a table's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...analytic.interface import Array, spaced
from ..tabular.effects import Effects
from ..tabular.estimator import TableRegressor
from ..tabular.variables import Kind, Variable
from .style import GREY, Figure, draw_rows, legend_below, panels, plain, styled

MOST_CURVES = 8
"""As many as the palette has colours."""
_POINTS = 35
"""Of a curve: so many at even steps, and as many at quantiles of the rows."""
_SHOWN_QUANTILES = [0.1, 0.5, 0.9]
"""Of a number that ``by`` names."""
_MOST_LEVELS = 40
_MOST_ROWS = 5000
"""More would merge into a block of ink."""
_BANDS = 10
"""Of rows, whose means are drawn where the mean of y is not the line. A single yes or no would tell nothing."""
_DODGE = 0.5
"""The width, in levels, over which the points of one level are spread."""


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
    shown in its own units. What is not estimable is left out. If the table has the target, each row is drawn at its
    residual's distance from its curve: a partial residual, which keeps any group effect.
    """
    if not isinstance(model, TableRegressor):
        raise ValueError(f"plot_effect takes a fitted TableRegressor, not {type(model).__name__}. Wrap the estimator.")
    if by == column:
        raise ValueError(f"column and by are both {column!r}. Leave by out, or name another column.")
    return drawn(model, model.effects_over(table, sample_weight), column, by, prob, figure)


def drawn(model: TableRegressor, effects: Effects, column: str, by: str | None, prob: float, figure: Any) -> Figure:
    variable = effects.variable(column)
    grid = _grid(effects, variable)
    curves: dict[str, dict[Variable, Any]] = {f"median and {100 * prob:g}% interval": {}}
    if by is not None:
        curves = _settings(effects, effects.variable(by))
    target = effects.averages.encoding.target
    is_logged = bool(target and target.inverse)
    inverse = (target.inverse if target else None) or np.asarray

    lines = {
        label: effects.curve([{variable: value, **setting} for value in grid], prob).to_numpy().T
        for label, setting in curves.items()
    }
    if np.isnan(list(lines.values())).all():
        raise ValueError(
            f"No average prediction along {column!r} is estimable. Name a column that it varies with as by."
        )

    figure, (ax,) = panels(1, figure or Figure(figsize=(6.5, 3.8)))
    residuals, values = _residuals(model, effects.averages.frame), effects.averages.values(variable)
    places = _nearest(effects, variable, [{variable: value} for value in grid])
    own_curve = 0 if by is None else _nearest(effects, effects.variable(by), curves.values())
    for k, (label, quantiles) in enumerate(lines.items()):
        lower, median, upper = inverse(quantiles)
        rows = np.flatnonzero((own_curve == k) & (places >= 0) & np.isfinite(residuals))
        if variable.kind is Kind.NUMBER:
            x = _on_axis(effects, variable, np.array(grid))
            ax.fill_between(x, lower, upper, color=f"C{k}", alpha=0.2, linewidth=0)
            ax.plot(x, median, color=f"C{k}", label=label)
            at, fit = _on_axis(effects, variable, values[rows]), np.interp(values[rows], grid, quantiles[1])
        else:
            x = np.arange(len(grid)) + _DODGE * ((k + 0.5) / len(curves) - 0.5)
            ax.vlines(x, lower, upper, color=f"C{k}", linewidth=2)
            ax.plot(x, median, "o", ms=6, color=f"C{k}", mec="white", label=label)
            jitter = np.random.default_rng(0).uniform(-0.4, 0.4, len(rows)) * _DODGE / len(curves)
            at, fit = x[places[rows]] + jitter, quantiles[1][places[rows]]
        heights, colour = fit + residuals[rows], GREY if by is None else f"C{k}"
        if effects.is_linear:
            draw_rows(ax, at, inverse(heights), colour)
        elif len(rows):
            ranks = pd.Series(values[rows]).rank(pct=True)
            bands = np.ceil(ranks * _BANDS) if variable.kind is Kind.NUMBER else places[rows]
            means = pd.DataFrame({"at": at, "height": heights}).groupby(bands).mean()
            heights = np.clip(means["height"], *model.prior_.outcome.support)
            ax.plot(means["at"], inverse(heights), "D", ms=4, color=colour)
    _label_ticks(ax, effects, variable, grid)
    name = "y" if target is None else target.columns[0] if is_logged else target.label
    measure = "probability of" if effects.ratio == "odds ratio" else "typical" if is_logged else "average"
    if pair := effects.averages.encoding.reader.pairs.get(name):
        name += f" = {pair[1]}"
    elif target and effects.averages.encoding.has_trials:
        name = target.arguments["successes"].label
    ax.set(xlabel=plain(column), ylabel=f"{measure} {plain(name)}")
    legend_below(figure, [ax], 2)
    root: Figure = figure.get_figure(root=True)
    return root


def _residuals(model: TableRegressor, rows: pd.DataFrame) -> Array:
    """From the line of a typical level of each grouping. They are nan where the rows lack the target."""
    encoding, fitted = model.encoding_, model.estimator_.state_
    residuals = np.full(len(rows), np.nan)
    needed = [*encoding.target.columns, *encoding.columns] if encoding.target else []
    if needed and set(needed) <= set(rows.columns) and not encoding.details.event:
        known = np.flatnonzero(rows[needed].notna().all(axis=1))
        known = known[spaced(len(known), _MOST_ROWS)]
        rows = rows.iloc[known]
        if fitted.stated.outcome and not fitted.stated.outcome.is_linear:  # Its group effects do not average to 0.
            residuals[known] = model.target_values(rows) - model.predictive(rows, noise=False).mean()
            return residuals
        line = fitted.regression.rows(encoding.matrix(rows)[encoding.features].to_numpy()) @ fitted.posterior.centre
        residuals[known] = model.target_values(rows) - encoding.sum_of_offsets(rows) - line
    return residuals


def _nearest(effects: Effects, variable: Variable, settings: Iterable[dict[Variable, Any]]) -> Array:
    """For each row, the place of the setting that is nearest to its value; or −1 if its level has none."""
    values, held = effects.averages.values(variable), np.array([setting[variable] for setting in settings])
    if variable.kind is Kind.CATEGORY:
        return np.asarray(pd.Index(held).get_indexer(variable.levels)[values])
    return np.searchsorted((held[1:] + held[:-1]) / 2, values)


def _grid(effects: Effects, variable: Variable) -> list[Any]:
    if variable.kind is Kind.SWITCH:
        return [0.0, 1.0]
    values = effects.averages.values(variable)
    if variable.kind is Kind.NUMBER:
        where_dense = np.quantile(values, np.linspace(0, 1, _POINTS), method="nearest")
        return list(np.union1d(np.linspace(values.min(), values.max(), _POINTS), where_dense))
    commonest = np.argsort(-np.bincount(values, minlength=len(variable.levels)), kind="stable")[:_MOST_LEVELS]
    return [variable.levels[place] for place in sorted(commonest)]


def _settings(effects: Effects, by: Variable) -> dict[str, dict[Variable, Any]]:
    """By each curve's label, what it holds ``by`` at."""
    if by.kind is Kind.NUMBER:
        values = np.unique(np.quantile(effects.averages.values(by), _SHOWN_QUANTILES, method="nearest"))
        shown = _on_axis(effects, by, values)
        names = shown.astype("str") if isinstance(shown, pd.DatetimeIndex) else [f"{value:.6g}" for value in values]
    else:
        values = np.array(_grid(effects, by), dtype=object)
        names = by.levels or ["0", "1"]
    if len(names) > MOST_CURVES:
        raise ValueError(f"{by.name!r} has over {MOST_CURVES} levels, too many to tell apart. Pass it as the column.")
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    return {f" {plain(by.name)} = {plain(name)}": {by: value} for name, value in zip(names, values, strict=True)}


def _on_axis(effects: Effects, variable: Variable, values: Array) -> Any:
    reader = effects.averages.encoding.reader
    return reader.clock.dates(values) if reader.clock and variable.name in reader.styles else values


def _label_ticks(ax: Axes, effects: Effects, variable: Variable, grid: list[Any]) -> None:
    if variable.kind is Kind.NUMBER:
        if variable.name in effects.averages.encoding.dates:
            ax.tick_params(axis="x", labelrotation=30)
        return
    names = [plain(level if variable.kind is Kind.CATEGORY else int(level)) for level in grid]
    is_crowded = sum(map(len, names)) > 30
    ax.set_xticks(range(len(grid)), names, rotation=90 if is_crowded else 0, fontsize=min(9, 250 / len(grid)))
    ax.set_xlim(-0.5, len(grid) - 0.5)
    if len(grid) < len(variable.levels):
        ax.set_title(f"The {len(grid)} commonest of {len(variable.levels)} levels")
