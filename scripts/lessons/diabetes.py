"""The row of panels that the ridge and lasso lessons share, so that their figures can be compared."""

from types import SimpleNamespace

from matplotlib.figure import SubFigure

from ...models.plots.style import legend_below
from ..overlay import overlay

_SHOWN = ("age", "s1", "s4", "bmi")
"""Three weights that the lasso sets to zero, and a strong one."""


def weight_panels(figure: SubFigure, example: SimpleNamespace) -> None:
    """PyMC's draws of a few weights over their analytic densities."""
    exact = example.exact
    draws = example.draws.posterior["weights"].to_numpy()
    for ax, name in zip(figure.subplots(1, len(_SHOWN)), _SHOWN, strict=True):
        j = example.data.feature_names.index(name)
        overlay(ax, exact.posterior_.marginal(f"x{j}"), draws[..., j], mode=exact.map_coef_[j])
        ax.set_xlabel(f"weight of {name}")
    legend_below(figure, figure.axes)
