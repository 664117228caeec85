"""Plots of the parameters' posterior."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...analytic.interface import Array, Draws, State, listed, prior_draws
from ..state import Sampled
from ..tabular.estimator import TableRegressor, unwrapped
from ..tabular.variables import variables_of
from .style import BLACK, BLUE, GREY, SKY, VERMILION, Figure, legend_below, panels, plain, styled

_MOST_PANELS = 12
_FEWEST_COEFFICIENTS = 3
"""Panels that are kept for them, however many scales there are."""
_ROWS_PER_COLUMN = 50
_DRAWS = 4000
_BINS = 40


def curved(fitted: State) -> Array:
    """Which features are of a smooth's curved part. Their weights mean nothing one by one."""
    model = fitted.regression.model
    return np.asarray(model.penalised & ~model.block.columns)


def _weights_of(model: Any, name: str) -> list[str]:
    """Of a table's column: those of all the terms that it is in."""
    variable = variables_of(model.encoding_).get(name) if isinstance(model, TableRegressor) else None
    if variable is None:
        return [name]
    prior = model.prior_
    by_feature = dict(zip(prior.features, prior.names[int(prior.intercept) :], strict=True))
    return [by_feature[feature] for block in variable.blocks for feature in model.encoding_.names(block)]


def chosen(
    model: Any, names: Sequence[str] | None, most: int = _MOST_PANELS, without: Collection[str] = ()
) -> list[str]:
    """The named parameters or columns; or else the learned scales and the coefficients with the largest effects."""
    fitted = unwrapped(model).state_
    prior = fitted.regression.model
    available = [*prior.names, *prior.sampled]
    if names is not None:
        names = [names] if isinstance(names, str) else list(names)
        names = [each for name in names for each in ([name] if name in available else _weights_of(model, name))]
        if not names or set(names) - set(available):
            raise ValueError(f"names cannot be {names!r}. Choose among {listed(available)}.")
        return names
    effect = np.abs(fitted.regression.weights(fitted.posterior.centre)) * fitted.data.spread(centred=True)[:-1]
    order = np.argsort(-effect, kind="stable")
    ranked = list(order[~curved(fitted)[order]] + prior.intercept)
    if prior.intercept:
        ranked.append(0)
    ranked = [j for j in ranked if prior.names[j] not in without]
    scales = [name for name in prior.sampled if name not in without][: most - min(len(ranked), _FEWEST_COEFFICIENTS)]
    return [*(prior.names[j] for j in sorted(ranked[: most - len(scales)])), *scales]


def series(fitted: State, draws: Draws) -> dict[str, Array]:
    return dict(
        zip(fitted.regression.model.names, fitted.regression.coefficients(draws.theta).T, strict=True),
        **fitted.stated.reported(draws.scales),
    )


def _histogram(ax: Axes, values: Array, limits: Array, **style: Any) -> None:
    """Scaled by all the values, so that those outside the limits are not made up for."""
    if limits[0] == limits[1]:  # They all lie on a spike.
        return
    counts, edges = np.histogram(values, np.linspace(limits[0], limits[1], _BINS + 1))
    ax.stairs(counts / len(values) / np.diff(edges), edges, **style)


def _spikes(fitted: State) -> dict[str, float]:
    """The probability of exactly 0, for each weight that may be."""
    if not fitted.stated.selects:
        return {}
    included = fitted.table(0.95)["prob_included"]
    return dict(1 - included[included < 1])


def _finish(figure: Any, axes: list[Axes], names: list[str], fitted: State, asked: bool) -> Figure:
    for ax, name in zip(axes, names, strict=True):
        ax.set(xlabel=plain(name), ylabel="density", yticks=[])
        ax.locator_params(axis="x", nbins=4)
    left = len(set(fitted.regression.model.names) - set(names)) - curved(fitted).sum()
    if not asked and left > 1:
        figure.suptitle(f"The largest effects ({left:,} coefficients are not shown)")
    legend_below(figure, axes)
    root: Figure = figure.get_figure(root=True)
    return root


@styled()
def plot_marginals(model: Any, names: Sequence[str] | None = None, *, figure: Any = None) -> Figure:
    """The draws' histograms over the analytic densities, with the MAP marked. An analytic fit has no histograms.

    Without ``names``, up to twelve parameters are shown. ``figure`` is a figure or subfigure to draw on.
    """
    estimator = unwrapped(model)
    fitted = estimator.state_
    shown, modes = chosen(model, names), dict(zip(fitted.regression.model.names, fitted.mode, strict=True))
    draws = series(fitted, fitted.chains.draws) if isinstance(fitted, Sampled) else {}
    zero = _spikes(fitted)
    figure, axes = panels(len(shown), figure)
    for ax, name in zip(axes, shown, strict=True):
        marginal = (fitted.solution if fitted.has_twin else fitted.posterior).marginal(name)
        limits = marginal.ppf([0.001, 0.999 if name in modes else 0.995])
        if spiked := name in zero:  # A spike has no density, so the panel shows the rest, and says how much that is.
            ax.set_title(f"0 with probability {zero[name]:.3f}", color=GREY, fontsize=8)
            limits = np.array([min(limits[0], 0.0), max(limits[1], 0.0)])
        if draws and spiked:
            _histogram(ax, np.where(draws[name] == 0, np.inf, draws[name]), limits, fill=True, color=SKY)
        elif draws:
            limits = np.array(
                [min(limits[0], np.quantile(draws[name], 0.01)), max(limits[1], np.quantile(draws[name], 0.99))]
            )
            _histogram(ax, draws[name], limits, fill=True, color=SKY, label="MCMC draws")
        if fitted.has_twin:
            label = (
                "analytic density (approximate)"
                if fitted.solution.components.accuracy.approximate
                else "analytic density"
            )
            if fitted.stated.multilevel and name not in modes:
                # This may be known from weighted points, whose density is jagged unless it is averaged over bins.
                edges = np.linspace(limits[0], limits[1], _BINS + 1)
                x = (edges[:-1] + edges[1:]) / 2
                density = np.diff(marginal.cdf(edges)) / np.diff(edges)
            else:
                x = np.linspace(limits[0], limits[1], 201)
                density = marginal.pdf(x)
            ax.plot(x, density, color=VERMILION, label=label)
        if name in modes:
            ax.axvline(modes[name], color=BLACK, linestyle="--", linewidth=1, label="MAP")
    return _finish(figure, axes, shown, fitted, names is not None)


@styled()
def plot_prior_posterior(model: Any, names: Sequence[str] | None = None) -> Figure:
    """Each parameter's posterior against its prior, where that is proper.

    A prior that is relative to an improperly distributed noise sd is drawn at the noise's posterior.
    """
    fitted = unwrapped(model).state_
    regression, shown, draws = fitted.regression, chosen(model, names), fitted.draws(_DRAWS)
    posterior, rng = series(fitted, draws), np.random.default_rng(0)
    prior = series(fitted, prior_draws(regression, draws.take(np.tile(np.arange(len(draws.theta)), 5)), rng))
    proper = {
        *np.array(regression.model.names)[regression.penalised[: regression.coefficient_count]],
        *(n for n, p in regression.model.hyperpriors.items() if p.proper),
        *regression.model.correlations,
        *regression.model.names[: regression.model.intercept_prior is not None],
    }
    figure, axes = panels(len(shown))
    for ax, name in zip(axes, shown, strict=True):
        low, high = limits = np.quantile(posterior[name], [0.002, 0.995])
        if name in proper:  # Show the prior's bulk too, unless that would squeeze the posterior to a line.
            bulk = np.clip(np.quantile(prior[name], [0.2, 0.8]), low - 3 * (high - low), high + 3 * (high - low))
            _histogram(
                ax, prior[name], np.array([min(low, bulk[0]), max(high, bulk[1])]), color=BLACK, zorder=3, label="prior"
            )
        else:
            ax.set_title("improper prior", color=GREY, fontsize=8)
        _histogram(ax, posterior[name], limits, fill=True, color=SKY, label="posterior")
    return _finish(figure, axes, shown, fitted, names is not None)


@styled()
def plot_forest(
    model: Any, prob: float = 0.95, *, per_sd: bool = True, most: int = 200, without: Collection[str] = ()
) -> Figure:
    """The weights' medians and intervals, for the ``most`` largest, per sd of their column or in their own units.

    ``without`` names weights to leave out.
    """
    fitted = unwrapped(model).state_
    width, first = fitted.data.width, int(fitted.regression.model.intercept)
    if not width:
        raise ValueError("The model has no weights to show. Use plot_marginals for its intercept.")
    table = fitted.table(prob).iloc[first : first + width][["lower", "median", "upper", "mean"]]
    if per_sd:
        table = table.mul(fitted.data.spread(centred=True)[:-1], axis=0)
    table = table[~curved(fitted)].drop(list(without))
    width = len(table)
    size = table["mean"].fillna(table["median"]).abs()  # Under spike-and-slab, most medians are 0.
    table = table.loc[size.nlargest(most).index].sort_values(["median", "mean"], ascending=False)
    columns = math.ceil(len(table) / _ROWS_PER_COLUMN)
    length = math.ceil(len(table) / columns)
    figure = Figure(figsize=(max(6.5, 2.9 * columns), 1.3 + (0.26 if length < 20 else 0.17) * length))
    axes = list(figure.subplots(1, columns, sharex=True, squeeze=False)[0])
    for k, ax in enumerate(axes):
        part = table.iloc[k * length : (k + 1) * length]
        place, clear = np.arange(len(part)), ((part["lower"] > 0) | (part["upper"] < 0)).to_numpy()
        for rows, colour, face, label in ((clear, BLUE, BLUE, "excludes 0"), (~clear, GREY, "white", "includes 0")):
            if rows.any():
                ax.hlines(place[rows], part["lower"][rows], part["upper"][rows], color=colour)
                ax.plot(
                    part["median"][rows],
                    place[rows],
                    "o",
                    ms=4,
                    color=colour,
                    mfc=face,
                    label=f"{100 * prob:g}% interval {label}",
                )
        ax.axvline(0, color=BLACK, linewidth=0.6)
        ax.set_yticks(place, [plain(name) for name in part.index], fontsize=9 if length < 20 else 8)
        ax.set(ylim=(length - 0.4, -0.6), xlabel="effect of one sd of the predictor" if per_sd else "weight")
    if len(table) < width:
        figure.suptitle(f"The {len(table)} largest of {width:,} weights")
    legend_below(figure, axes)
    return figure
